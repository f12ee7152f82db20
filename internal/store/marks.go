package store

import (
	"context"
	"database/sql"
	"strconv"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// Marks returns a job's latest runs, newest first. It is much quicker than Runs, which decodes each record whole.
func (r reader) Marks(ctx context.Context, job record.JobKey, limit int) ([]record.Mark, error) {
	marks, err := r.quickMarks(ctx, job, limit)
	if err == nil || Unusable(err) {
		return marks, err
	}
	// SQL does not say which row it cannot read. Decoding finds it, and sets it aside.
	runs, err := r.Runs(ctx, RunFilter{Job: job.Name, Source: job.Source, Limit: limit})
	marks = make([]record.Mark, len(runs))
	for i, run := range runs {
		marks[i] = record.Mark{
			StartedAt: run.StartedAt, Duration: run.Duration(), Verdict: run.Verdict, Cause: run.Cause, Unverified: run.Unverified,
		}
	}
	return marks, err
}

func (r reader) quickMarks(ctx context.Context, job record.JobKey, limit int) ([]record.Mark, error) {
	return collect(ctx, r, func(rows *sql.Rows) (m record.Mark, err error) {
		var started int64
		var seconds float64
		err = scanKeyed(rows, new(string), number(runStart, &started),
			(*string)(&m.Verdict), &seconds, (*string)(&m.Cause), &m.Unverified)
		m.StartedAt, m.Duration = fromMillis(started), time.Duration(seconds*float64(time.Second))
		return m, err
	}, `SELECT id, started_at, verdict, body ->> 'duration_seconds', iif(verdict = 'ok', '', body ->> 'cause'), body ->> 'unverified'
		FROM runs WHERE job = ? AND source = ? ORDER BY started_at DESC, seq DESC LIMIT `+strconv.Itoa(limit), // a bound limit has it compiled twice
		job.Name, job.Source)
}

// JobRevisions returns a number for each job that has run, which changes whenever one of its runs is judged.
func (r reader) JobRevisions(ctx context.Context) (map[record.JobKey]int64, error) {
	revisions := map[record.JobKey]int64{}
	_, err := collect(ctx, r, func(rows *sql.Rows) (job record.JobKey, err error) {
		var revision int64
		err = rows.Scan(&job.Name, (*string)(&job.Source), &revision)
		revisions[job] = revision
		return job, err
	}, "SELECT job, source, revision FROM job_summaries")
	return revisions, err
}
