package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// JSON that does not decode, or a value that is not a number where one should be, is a fault of one row, not of
// the store. The read that finds it moves it to unreadable_rows, and goes on with the rest.

// column is a column of JSON or of numbers.
type column struct {
	table, name string
	// key is an expression that names a row.
	key string
	// sqlType is what typeof says of a right value in a column of numbers. It is empty for JSON.
	sqlType string
	// salvage, if set, is the SET clause that rebuilds the value so that the row can stay. Otherwise the row is deleted.
	salvage string
	// unsalvageable is the condition on which a row is deleted all the same.
	unsalvageable string
	// message, if set, is the column of a text that goes with the JSON.
	message string
}

// seriesKey names a counter or a histogram.
const seriesKey = "name || ' ' || a"

var (
	singletonBody   = column{table: "singletons", name: "body", key: "name"}
	automationBody  = column{table: "automations", name: "body", key: "id"}
	failureBody     = column{table: "failures", name: "body", key: "place"}
	incidentBody    = column{table: "incidents", name: "body", key: "id"}
	restartBody     = column{table: "restarts", name: "body", key: "id"}
	summaryBody     = column{table: "job_summaries", name: "body", key: "job"}
	histogramCounts = column{table: "histograms", name: "counts", key: seriesKey}
	messageAttempt  = column{table: "messages", name: "attempt", key: "id", salvage: "attempt = '{}'"}
	messageChat     = column{table: "messages", name: "chat", key: "id", message: "text", salvage: `chat = '{}', text = NULL,
		attempt = '{"answer":"its recipient cannot be read"}', delivery = iif(delivery = 'pending', 'failed', delivery)`}
	// A finished run stays, or its slot would look missed. Nothing could end a running one that has lost its process.
	runBody = column{table: "runs", name: "body", key: "id", unsalvageable: "verdict = 'running'", salvage: `body = json_object(
		'id', id, 'job', job, 'source', source, 'verdict', verdict, 'cause', '', 'duration_seconds', 0, 'unverified', json('true'),
		'started_at', strftime('%Y-%m-%dT%H:%M:%fZ', started_at / 1000.0, 'unixepoch'), 'detail', 'the rest of its record cannot be read')`}
)

// unreadable is the error of a scan that meets a wrong value. Its text is set only for JSON.
type unreadable struct {
	column    column
	key, text string
}

func (u *unreadable) Error() string {
	return fmt.Sprintf("cannot decode %s in %s", u.key, u.column.table)
}

// setAside moves the wrong value out of the rows that still hold it, and reports whether any did.
func (t *Tx) setAside(ctx context.Context, rows []*unreadable) (moved bool, err error) {
	for _, u := range rows {
		c := u.column
		where := c.whereStillWrong()
		keep := fmt.Sprintf(`INSERT INTO unreadable_rows (at, place, key, body, message)
			SELECT ?3, ?4, ?1, CAST(%s AS TEXT), %s FROM %s%s RETURNING seq`, c.name, cmp.Or(c.message, "NULL"), c.table, where)
		kept, err := collect(ctx, t.reader, scanValue[int64], keep, u.key, u.text, millis(time.Now()), c.table+"."+c.name)
		if err != nil {
			return false, err
		}
		for _, statement := range c.repairStatements(where) {
			if err := t.exec(statement, u.key, u.text); err != nil {
				return false, err
			}
		}
		moved = moved || len(kept) > 0
	}
	return moved, nil
}

// whereStillWrong selects the rows of the key ?1 that nobody has repaired since they were read. ?2 is the JSON that was read.
func (c column) whereStillWrong() string {
	if c.sqlType != "" {
		return fmt.Sprintf(" WHERE %s = ?1 AND typeof(%s) != '%s'", c.key, c.name, c.sqlType)
	}
	return fmt.Sprintf(" WHERE %s = ?1 AND CAST(%s AS TEXT) = ?2", c.key, c.name)
}

// repairStatements returns the statements that rid the selected rows of their wrong value.
func (c column) repairStatements(where string) []string {
	remove, salvage := "DELETE FROM "+c.table+where, "UPDATE "+c.table+" SET "+c.salvage+where
	switch {
	case c.salvage == "":
		return []string{remove}
	case c.unsalvageable == "":
		return []string{salvage}
	}
	return []string{remove + " AND " + c.unsalvageable, salvage}
}

// setAside is Tx.setAside in a transaction of its own. A store that cannot be
// written can still be read, so the rows are then left for a later read.
func (s *Store) setAside(ctx context.Context, rows []*unreadable) (moved bool, err error) {
	err = s.Update(ctx, func(tx *Tx) (err error) {
		moved, err = tx.setAside(ctx, rows)
		return err
	})
	if Unusable(err) && !errors.Is(err, ErrCorrupt) {
		return false, nil
	}
	return moved, err
}

// UnreadableRow names a value that was set aside.
type UnreadableRow struct {
	// Seq is its number in the table unreadable_rows.
	Seq int64
	// Place is the table and the column that held it, and Key names the row.
	Place, Key string
}

// UnreportedRows returns the rows set aside that have not been reported to the owner, oldest first.
func (r reader) UnreportedRows(ctx context.Context) ([]UnreadableRow, error) {
	return collect(ctx, r, func(rows *sql.Rows) (u UnreadableRow, err error) {
		err = rows.Scan(&u.Seq, &u.Place, &u.Key)
		return u, err
	}, "SELECT seq, place, key FROM unreadable_rows WHERE NOT told ORDER BY seq")
}

// MarkRowsReported records that every row set aside has been reported to the owner.
func (t *Tx) MarkRowsReported() error {
	return t.exec("UPDATE unreadable_rows SET told = 1 WHERE NOT told")
}
