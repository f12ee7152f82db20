package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// The bounds of the history of runs.
const (
	keptRunsPerJob = 5000
	keptRunsFor    = 90 * 24 * time.Hour
	// A job's history is pruned at one run in this many, so that it is bounded with no daemon too.
	pruneEvery       = 50
	keptRunCountsFor = 25 * time.Hour
)

const selectRuns = "SELECT id, body, delivery, started_at FROM runs "

// RunFilter selects runs. A zero field selects all.
type RunFilter struct {
	Job    string
	Source record.Source
	// From and To bound the start: From is inside, and To is not.
	From, To time.Time
	// Offset is how many of the newest to leave out.
	Offset, Limit int
}

// Matches reports whether f would select a run that is not in the store. It leaves Offset and Limit to the caller.
func (f RunFilter) Matches(run record.Run) bool {
	return (f.Job == "" || f.Job == run.Job) &&
		(f.Source == "" || f.Source == run.Source) &&
		!run.StartedAt.Before(f.From) &&
		(f.To.IsZero() || run.StartedAt.Before(f.To))
}

// AddRun records a run, finished or running, unless one with its id is there.
// A run that did start takes the place of a slot wrongly recorded as missed.
// A finished run is counted in the metrics and in its job's summary.
func (t *Tx) AddRun(run record.Run) (added bool, err error) {
	n, err := t.AddRuns([]record.Run{run})
	return n == 1, err
}

// AddRuns is AddRun for many at once, which is quicker. It returns how many were added.
func (t *Tx) AddRuns(runs []record.Run) (added int, err error) {
	var finished []record.Run
	for _, run := range runs {
		saved, err := t.saveRun(run, "verdict = 'missed' AND excluded.verdict NOT IN ('missed', 'skipped')")
		if err != nil {
			return 0, err
		}
		if saved {
			added++
		}
		if saved && run.Verdict != record.VerdictRunning {
			finished = append(finished, run)
		}
	}
	return added, t.summarize(finished)
}

// FinishRun records the end of a run, unless that has been done. It adds the run if its start was never recorded.
func (t *Tx) FinishRun(run record.Run) (finished bool, err error) {
	earlier, err := t.Run(t.ctx, run.ID)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return false, err
	}
	replaces := "verdict = 'running'"
	// The wrapper's own verdict replaces the guess that it had crashed. A salvaged record has no cause, and may have been that guess.
	guessed := earlier.Verdict == record.VerdictInterrupted && (earlier.Cause == record.CauseCrash || earlier.Cause == "")
	if guessed && run.Verdict != record.VerdictInterrupted {
		replaces = "verdict = 'interrupted'"
	}
	if saved, err := t.saveRun(run, replaces); !saved {
		return false, err
	}
	return true, t.summarize([]record.Run{run})
}

// saveRun inserts run, or replaces the one with its id if that meets the condition.
func (t *Tx) saveRun(run record.Run, replaces string) (saved bool, err error) {
	run.Delivery = cmp.Or(run.Delivery, record.DeliveryNone)
	rows, err := collect(t.ctx, t.reader, scanValue[int64], `INSERT INTO runs (id, source, job, started_at, verdict, delivery, body)
		VALUES (?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (id) DO UPDATE SET started_at = excluded.started_at, verdict = excluded.verdict, body = excluded.body,
			delivery = iif(delivery = 'none', excluded.delivery, delivery)
		WHERE `+replaces+` RETURNING seq`,
		run.ID, run.Source, run.Job, millis(run.StartedAt), run.Verdict, run.Delivery, asJSON{run})
	return len(rows) > 0, err
}

// SetRunDelivery records what became of a run's message, when that was not the outbox's doing.
func (t *Tx) SetRunDelivery(id string, delivery record.Delivery) error {
	return t.exec("UPDATE runs SET delivery = ? WHERE id = ?", delivery, id)
}

// Run returns one run, or ErrNotFound.
func (r reader) Run(ctx context.Context, id string) (record.Run, error) {
	return first(collect(ctx, r, scanRun, selectRuns+"WHERE id = ?", id))
}

// Runs returns the runs that f selects, newest first.
func (r reader) Runs(ctx context.Context, f RunFilter) ([]record.Run, error) {
	limit := -1
	if f.Limit > 0 {
		limit = f.Limit
	}
	where, args := "started_at >= ?", []any{millis(f.From)}
	if !f.To.IsZero() {
		where, args = where+" AND started_at < ?", append(args, millis(f.To))
	}
	if f.Job != "" {
		where, args = where+" AND job = ?", append(args, f.Job)
	}
	if f.Source != "" {
		where, args = where+" AND source = ?", append(args, f.Source)
	}
	return collect(ctx, r, scanRun,
		selectRuns+"WHERE "+where+" ORDER BY started_at DESC, seq DESC LIMIT ? OFFSET ?", append(args, limit, f.Offset)...)
}

// RunCounts counts by outcome the runs that began between two times, to the minute. It knows only of the last day.
func (r reader) RunCounts(ctx context.Context, from, to time.Time) ([]record.RunCount, error) {
	return collect(ctx, r, func(rows *sql.Rows) (c record.RunCount, err error) {
		err = rows.Scan((*string)(&c.Verdict), &c.Unverified, &c.Runs)
		return c, err
	}, `SELECT verdict, unverified, sum(runs) FROM run_counts WHERE minute BETWEEN ? / 60000 AND ? / 60000 AND runs > 0
		GROUP BY 1, 2 ORDER BY 1, 2`, millis(from), millis(to))
}

// RunningRuns returns the runs that are marked running, oldest first.
func (r reader) RunningRuns(ctx context.Context) ([]record.Run, error) {
	return collect(ctx, r, scanRun, selectRuns+"WHERE verdict = 'running' ORDER BY started_at")
}

// DeliveredWithoutWork returns the runs that are marked delivered, though they have no finished work.
func (r reader) DeliveredWithoutWork(ctx context.Context) ([]record.Run, error) {
	return collect(ctx, r, scanRun,
		selectRuns+`WHERE delivery = 'delivered' AND verdict IN ('running', 'skipped', 'missed') ORDER BY started_at`)
}

// LastStartedRun returns the latest run of one of clawsup's jobs that was not skipped or missed, or ErrNotFound.
func (r reader) LastStartedRun(ctx context.Context, job string) (record.Run, error) {
	return first(collect(ctx, r, scanRun,
		selectRuns+`WHERE job = ? AND source = ? AND verdict NOT IN ('skipped', 'missed')
		ORDER BY started_at DESC, seq DESC LIMIT 1`, job, record.SourceClawsup))
}

func scanRun(rows *sql.Rows) (record.Run, error) {
	var delivery record.Delivery
	run, err := scanRecord(rows, runBody, func(r *record.Run) string { return r.ID }, &delivery, number(runStart, new(int64)))
	run.Delivery = delivery
	return run, err
}
