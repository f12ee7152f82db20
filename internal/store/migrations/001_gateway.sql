CREATE TABLE singletons (name TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;

-- a, b and c are label values.
CREATE TABLE counters (
    name TEXT NOT NULL, a TEXT NOT NULL, b TEXT NOT NULL, c TEXT NOT NULL,
    value REAL NOT NULL,
    PRIMARY KEY (name, a, b, c)
) WITHOUT ROWID;

CREATE TABLE histograms (
    name TEXT NOT NULL, a TEXT NOT NULL, b TEXT NOT NULL, c TEXT NOT NULL,
    counts TEXT NOT NULL,
    sum REAL NOT NULL,
    PRIMARY KEY (name, a, b, c)
) WITHOUT ROWID;

CREATE TABLE gateway_states (seq INTEGER PRIMARY KEY, at INTEGER NOT NULL, state TEXT NOT NULL);

CREATE TABLE restarts (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    created_at INTEGER NOT NULL,
    started_at INTEGER NOT NULL, -- 0 unless it restarted the gateway itself
    recovery INTEGER NOT NULL,
    open INTEGER NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX restarts_open ON restarts (seq) WHERE open;
CREATE INDEX restarts_started ON restarts (recovery, started_at);
