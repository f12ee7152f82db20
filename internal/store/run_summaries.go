package store

import (
	"context"
	"database/sql"
	"strconv"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// RunSummaries returns a job's latest runs, newest first. It is much quicker than Runs, which decodes each record whole.
func (r reader) RunSummaries(ctx context.Context, job record.JobKey, limit int) ([]record.RunSummary, error) {
	summaries, err := r.selectRunSummaries(ctx, job, limit)
	if err == nil || Unusable(err) {
		return summaries, err
	}
	// SQL does not say which row it cannot read. Decoding finds it, and sets it aside.
	runs, err := r.Runs(ctx, RunFilter{Job: job.Name, Source: job.Source, Limit: limit})
	summaries = make([]record.RunSummary, len(runs))
	for i, run := range runs {
		summaries[i] = record.RunSummary{
			StartedAt: run.StartedAt, Duration: run.Duration(), Verdict: run.Verdict, Cause: run.Cause, Unverified: run.Unverified,
		}
	}
	return summaries, err
}

func (r reader) selectRunSummaries(ctx context.Context, job record.JobKey, limit int) ([]record.RunSummary, error) {
	// The limit is part of the text, because SQLite compiles a query with a bound limit twice.
	return collect(ctx, r, func(rows *sql.Rows) (m record.RunSummary, err error) {
		var started int64
		var seconds float64
		err = scanKeyed(rows, new(string), number(runStart, &started),
			(*string)(&m.Verdict), &seconds, (*string)(&m.Cause), &m.Unverified)
		m.StartedAt, m.Duration = fromMillis(started), time.Duration(seconds*float64(time.Second))
		return m, err
	}, `SELECT id, started_at, verdict, body ->> 'duration_seconds', iif(verdict = 'ok', '', body ->> 'cause'), body ->> 'unverified'
		FROM runs WHERE job = ? AND source = ? ORDER BY started_at DESC, seq DESC LIMIT `+strconv.Itoa(limit), job.Name, job.Source)
}
