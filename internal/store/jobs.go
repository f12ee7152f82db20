package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// sumUp adds finished runs to the summaries and the metrics of their jobs.
func (t *Tx) sumUp(runs []record.Run) error {
	type key struct {
		job    string
		source record.Source
	}
	byJob := map[key][]record.Run{}
	for _, run := range runs {
		byJob[key{run.Job, run.Source}] = append(byJob[key{run.Job, run.Source}], run)
	}
	now := time.Now()
	for k, runs := range byJob {
		summary, err := t.JobSummary(t.ctx, k.source, k.job)
		if err != nil {
			return err
		}
		before := summary.Runs
		for _, run := range runs {
			summary.Add(run, now)
		}
		body, err := encode(summary)
		if err == nil {
			err = t.exec("INSERT OR REPLACE INTO job_summaries (job, source, body) VALUES (?, ?, ?)", k.job, k.source, body)
		}
		if err == nil {
			err = t.countRuns(runs)
		}
		if err == nil && summary.Runs/pruneEvery > before/pruneEvery {
			err = t.pruneJob(k.job, now)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// countRuns adds finished runs of one job to the metrics.
func (t *Tx) countRuns(runs []record.Run) error {
	name, err := t.MetricName(runs[0])
	if err != nil {
		return err
	}
	verdicts := map[record.Verdict]float64{}
	for _, run := range runs {
		verdicts[run.Verdict]++
		if err := t.countSpending(name, run.Attribution); err != nil {
			return err
		}
		if run.Verdict.Started() && run.Cause != record.CauseCrash {
			if err := t.Observe(record.NewSeries(record.SeriesJobDuration, name), run.Duration()); err != nil {
				return err
			}
		}
	}
	for verdict, n := range verdicts {
		if err := t.Count(record.NewSeries(record.SeriesJobRuns, name, string(verdict)), n); err != nil {
			return err
		}
	}
	return nil
}

// MetricName returns the label that a run is counted under: its job's name, or
// record.OtherJobs once too many are in use. A configured job always has its own.
func (t *Tx) MetricName(run record.Run) (string, error) {
	if run.Source == record.SourceGateway {
		namesake, err := first(collect(t.ctx, t.reader, scanValue[bool], `SELECT EXISTS (SELECT 1 FROM job_watches WHERE job = ?1)
			OR EXISTS (SELECT 1 FROM job_summaries WHERE job = ?1 AND source = ?2)`, run.Job, record.SourceClawsup))
		if namesake || err != nil {
			return record.NamesakeLabel(run.Job), err
		}
	}
	own, err := first(collect(t.ctx, t.reader, scanValue[bool], `SELECT CASE
		WHEN EXISTS (SELECT 1 FROM counters WHERE name = ?1 AND a = ?2) OR EXISTS (SELECT 1 FROM job_watches WHERE job = ?2) THEN 1
		ELSE (SELECT count(DISTINCT a) FROM counters WHERE name = ?1 AND a NOT IN (SELECT job FROM job_watches)) < ?3 END`,
		record.SeriesJobRuns, run.Job, record.MaxJobNames))
	if own {
		return run.Job, err
	}
	return record.OtherJobs, err
}

// JobSummary returns what one job's runs add up to. It is zero for a job that has none.
func (r reader) JobSummary(ctx context.Context, source record.Source, job string) (record.JobSummary, error) {
	summary, err := first(collect(ctx, r, scanSummary, "SELECT job, body FROM job_summaries WHERE job = ? AND source = ?", job, source))
	if errors.Is(err, ErrNotFound) {
		return summary, nil
	}
	return summary, err
}

// JobSummaries returns the summary of every job that has run, by name.
func (r reader) JobSummaries(ctx context.Context) ([]record.JobSummary, error) {
	return collect(ctx, r, scanSummary, "SELECT job, body FROM job_summaries ORDER BY job, source")
}

// JobSummariesSince returns the summaries that changed after revision, and the
// revision to ask with next. 0 returns them all.
func (r reader) JobSummariesSince(ctx context.Context, revision int64) ([]record.JobSummary, int64, error) {
	latest, err := first(collect(ctx, r, scanValue[int64], "SELECT coalesce(max(revision), 0) FROM job_summaries"))
	if err != nil {
		return nil, revision, err
	}
	summaries, err := collect(ctx, r, scanSummary, "SELECT job, body FROM job_summaries WHERE revision > ?", revision)
	return summaries, latest, err
}

// JobWatches returns how far each configured job has been followed, by name.
func (r reader) JobWatches(ctx context.Context) (map[string]record.JobWatch, error) {
	all, err := collect(ctx, r, scanWatch, "SELECT job, terms, since, cursor FROM job_watches")
	watches := make(map[string]record.JobWatch, len(all))
	for _, w := range all {
		watches[w.Job] = w
	}
	return watches, err
}

func scanWatch(rows *sql.Rows) (w record.JobWatch, err error) {
	var since, cursor int64
	err = scanKeyed(rows, &w.Job, &w.Terms, number(watchSince, &since), number(watchCursor, &cursor))
	w.Since, w.Cursor = fromMillis(since), time.Unix(0, cursor)
	return w, err
}

// SaveJobWatch adds or replaces a job's watch.
func (t *Tx) SaveJobWatch(w record.JobWatch) error {
	return t.exec("INSERT OR REPLACE INTO job_watches VALUES (?, ?, ?, ?)", w.Job, w.Terms, millis(w.Since), w.Cursor.UnixNano())
}

// AdvanceJobWatch notes that a slot has been dealt with.
func (t *Tx) AdvanceJobWatch(job string, slot time.Time) error {
	return t.exec("UPDATE job_watches SET cursor = max(cursor, ?) WHERE job = ?", slot.UnixNano(), job)
}

// DeleteJobWatch forgets a job that is no longer configured.
func (t *Tx) DeleteJobWatch(job string) error {
	return t.exec("DELETE FROM job_watches WHERE job = ?", job)
}

func scanSummary(rows *sql.Rows) (record.JobSummary, error) {
	return scanRecord(rows, summaryBody, func(s *record.JobSummary) string { return s.Job })
}
