-- JSON that did not decode, as it was found. Nothing removes a row from here.
CREATE TABLE unreadable_rows (
    seq INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    place TEXT NOT NULL, -- the table and the column, such as runs.body
    key TEXT NOT NULL,
    body TEXT NOT NULL,
    message TEXT, -- the text of a message that can no longer be sent
    told INTEGER NOT NULL DEFAULT 0
);
