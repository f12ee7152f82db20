CREATE TABLE messages (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    destination TEXT NOT NULL,
    kind TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    channel TEXT NOT NULL,
    chat TEXT NOT NULL,
    delivery TEXT NOT NULL,
    attempt TEXT NOT NULL DEFAULT '{}',
    dropped INTEGER NOT NULL DEFAULT 0,
    text TEXT, -- NULL once it can no longer be sent
    UNIQUE (id, destination)
);
CREATE INDEX messages_pending ON messages (destination, seq) WHERE delivery = 'pending';
CREATE INDEX messages_failed ON messages (created_at) WHERE delivery = 'failed';

CREATE TABLE failures (place TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE incidents (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    code TEXT NOT NULL,
    subject TEXT NOT NULL,
    state TEXT NOT NULL,
    settled INTEGER NOT NULL,
    opened_at INTEGER NOT NULL,
    resolved_at INTEGER NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX incidents_subject ON incidents (code, subject);
CREATE INDEX incidents_unsettled ON incidents (seq) WHERE NOT settled;
