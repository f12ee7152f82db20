-- How many runs of the last days began in each minute, so that a day is summed up without reading its runs.
CREATE TABLE run_counts (
    minute INTEGER NOT NULL, -- since 1970
    verdict TEXT NOT NULL,
    unverified INTEGER NOT NULL,
    runs INTEGER NOT NULL,
    PRIMARY KEY (minute, verdict, unverified)
) WITHOUT ROWID;

INSERT INTO run_counts
SELECT started_at / 60000, verdict, iif(json_valid(body), body ->> 'unverified', 0) IS 1, count(*) FROM runs
WHERE started_at > (unixepoch() - 86400) * 1000 GROUP BY 1, 2, 3;

CREATE TRIGGER run_added AFTER INSERT ON runs BEGIN
    INSERT INTO run_counts VALUES (new.started_at / 60000, new.verdict, iif(json_valid(new.body), new.body ->> 'unverified', 0) IS 1, 1)
    ON CONFLICT DO UPDATE SET runs = runs + 1;
END;
-- Only a run that is running, missed or interrupted is judged again, and none of those is unverified.
CREATE TRIGGER run_judged AFTER UPDATE OF verdict ON runs BEGIN
    UPDATE run_counts SET runs = runs - 1 WHERE minute = old.started_at / 60000 AND verdict = old.verdict AND NOT unverified;
    INSERT INTO run_counts VALUES (new.started_at / 60000, new.verdict, iif(json_valid(new.body), new.body ->> 'unverified', 0) IS 1, 1)
    ON CONFLICT DO UPDATE SET runs = runs + 1;
END;
