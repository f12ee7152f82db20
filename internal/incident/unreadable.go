package incident

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/clawsup/clawsup/internal/store"
)

// ReportUnreadableRows tells the owner of the rows that the store has set aside since the last time.
func (t Tracker) ReportUnreadableRows(ctx context.Context, st *store.Store, now time.Time) error {
	if rows, err := st.UnreportedRows(ctx); err != nil || len(rows) == 0 {
		return err
	}
	return st.Update(ctx, func(tx *store.Tx) error {
		rows, err := tx.UnreportedRows(ctx) // another process may have told of them
		if err != nil || len(rows) == 0 {
			return err
		}
		err = errors.Join(tx.MarkRowsReported(), t.Raise(tx, RecordUnreadable, unreadableReport(st.Path(), rows), now))
		return errors.Join(err, t.Resolve(tx, RecordUnreadable, storeSubject, "", now))
	})
}

func unreadableReport(path string, rows []store.UnreadableRow) Report {
	first := rows[0]
	detail := fmt.Sprintf("%q in %s is not what clawsup writes", first.Key, first.Place)
	if more := len(rows) - 1; more > 0 {
		detail += ", like " + english.Plural(more, "other row", "")
	}
	return Report{
		Subject: storeSubject,
		Detail:  detail + ".",
		Action:  "set that aside, and kept every other record",
		Fix:     fmt.Sprintf("To see it, run `sqlite3 %q 'SELECT * FROM unreadable_rows'`. If it happens again, check the disk.", path),
		State:   fmt.Sprint(first.Seq),
	}
}
