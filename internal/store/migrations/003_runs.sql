CREATE TABLE runs (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    source TEXT NOT NULL,
    job TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    verdict TEXT NOT NULL,
    delivery TEXT NOT NULL, -- overrides the one in the body
    body TEXT NOT NULL
);
CREATE INDEX runs_started ON runs (started_at);
CREATE INDEX runs_of_job ON runs (job, started_at);
CREATE INDEX runs_running ON runs (started_at) WHERE verdict = 'running';
CREATE INDEX runs_unearned ON runs (started_at) WHERE delivery = 'delivered' AND verdict IN ('running', 'skipped', 'missed');

-- A run's delivery follows the copies of its message, and outlives them. The
-- least hopeful copy counts, and a message that nobody could be told has failed.
CREATE TRIGGER run_message_queued AFTER INSERT ON messages WHEN new.id GLOB 'run:*' BEGIN
    UPDATE runs SET delivery = 'pending' WHERE id = substr(new.id, 5);
END;
CREATE TRIGGER run_message_changed AFTER UPDATE OF delivery ON messages WHEN new.id GLOB 'run:*' BEGIN
    UPDATE runs SET delivery = (SELECT replace(m.delivery, 'none', 'failed') FROM messages AS m WHERE m.id = new.id
        ORDER BY instr('failed pending delivered none', m.delivery) LIMIT 1)
    WHERE id = substr(new.id, 5);
END;

CREATE TABLE job_summaries (
    revision INTEGER PRIMARY KEY AUTOINCREMENT, -- rises with each change
    job TEXT NOT NULL,
    source TEXT NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (job, source)
);

CREATE TABLE job_watches (
    job TEXT PRIMARY KEY,
    terms TEXT NOT NULL,
    since INTEGER NOT NULL,
    cursor INTEGER NOT NULL -- in nanoseconds, since it can be a run's exact start
) WITHOUT ROWID;
