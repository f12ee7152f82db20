package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// summarize adds finished runs to the summaries and the metrics of their jobs.
func (t *Tx) summarize(runs []record.Run) error {
	byJob := map[record.JobKey][]record.Run{}
	for _, run := range runs {
		job := record.JobKey{Name: run.Job, Source: run.Source}
		byJob[job] = append(byJob[job], run)
	}
	now := time.Now()
	for job, runs := range byJob {
		summary, err := t.JobSummary(t.ctx, job.Source, job.Name)
		if err != nil {
			return err
		}
		before := summary.Runs
		for _, run := range runs {
			summary.Add(run, now)
		}
		err = t.saveSummary(summary)
		if err == nil && !summary.Forgotten {
			err = t.countRuns(runs)
		}
		if err == nil && summary.Runs/pruneEvery > before/pruneEvery {
			err = errors.Join(t.pruneJob(job.Name, now), t.pruneRunCounts(now))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Tx) saveSummary(s record.JobSummary) error {
	return t.exec("INSERT OR REPLACE INTO job_summaries (job, source, body) VALUES (?, ?, ?)", s.Job, s.Source, asJSON{s})
}

// countRuns adds finished runs of one job to the metrics.
func (t *Tx) countRuns(runs []record.Run) error {
	name, err := t.metricLabel(runs[0])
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

// countSpending adds a run's tokens and its fallback to the metrics. Only the gateway's runs have any.
func (t *Tx) countSpending(job string, who *record.Attribution) (err error) {
	if who != nil && who.Tokens != nil {
		err = t.Count(record.NewSeries(record.SeriesJobTokens, job, who.AnsweredBy()), float64(max(*who.Tokens, 0)))
	}
	if err == nil && who != nil && who.FellBack() {
		err = t.Count(record.NewSeries(record.SeriesJobFallbacks, job), 1)
	}
	return err
}

// metricLabel returns the label that a run is counted under: its job's name, or
// record.OtherJobs once too many are in use. A configured job always has its own.
func (t *Tx) metricLabel(run record.Run) (string, error) {
	if run.Source == record.SourceGateway {
		nameTaken, err := queryValue[bool](t.ctx, t.reader, `SELECT EXISTS (SELECT 1 FROM job_watches WHERE job = ?1)
			OR EXISTS (SELECT 1 FROM job_summaries WHERE job = ?1 AND source = ?2)`, run.Job, record.SourceClawsup)
		if nameTaken || err != nil {
			return record.GatewayJobLabel(run.Job), err
		}
	}
	hasOwnLabel, err := queryValue[bool](t.ctx, t.reader, `SELECT CASE
		WHEN EXISTS (SELECT 1 FROM counters WHERE name = ?1 AND a = ?2) OR EXISTS (SELECT 1 FROM job_watches WHERE job = ?2) THEN 1
		ELSE (SELECT count(DISTINCT a) FROM counters WHERE name = ?1 AND a NOT IN (SELECT job FROM job_watches)) < ?3 END`,
		record.SeriesJobRuns, run.Job, record.MaxJobNames)
	if hasOwnLabel {
		return run.Job, err
	}
	return record.OtherJobs, err
}

// JobSummary returns what one job's runs add up to. It is zero for a job that has none.
func (r reader) JobSummary(ctx context.Context, source record.Source, job string) (record.JobSummary, error) {
	return firstOrZero(collect(ctx, r, scanSummary, "SELECT job, body FROM job_summaries WHERE job = ? AND source = ?", job, source))
}

// JobSummaries returns the summary of every job that has run, by name.
func (r reader) JobSummaries(ctx context.Context) ([]record.JobSummary, error) {
	return collect(ctx, r, scanSummary, "SELECT job, body FROM job_summaries ORDER BY job, source")
}

// JobSummariesSince returns the summaries that changed after revision, and the
// revision to ask with next. 0 returns them all.
func (r reader) JobSummariesSince(ctx context.Context, revision int64) ([]record.JobSummary, int64, error) {
	latest, err := queryValue[int64](ctx, r, "SELECT coalesce(max(revision), 0) FROM job_summaries")
	if err != nil {
		return nil, revision, err
	}
	summaries, err := collect(ctx, r, scanSummary, "SELECT job, body FROM job_summaries WHERE revision > ?", revision)
	return summaries, latest, err
}

// JobWatches returns how far each configured job has been followed, by name.
func (r reader) JobWatches(ctx context.Context) (map[string]record.JobWatch, error) {
	all, err := collect(ctx, r, func(rows *sql.Rows) (w record.JobWatch, err error) {
		var since, cursor int64
		err = scanKeyed(rows, &w.Job, &w.Schedule, number(watchSince, &since), number(watchCursor, &cursor))
		w.Since, w.Cursor = fromMillis(since), time.Unix(0, cursor)
		return w, err
	}, "SELECT job, terms, since, cursor FROM job_watches")
	watches := make(map[string]record.JobWatch, len(all))
	for _, w := range all {
		watches[w.Job] = w
	}
	return watches, err
}

// SaveJobWatch adds or replaces a job's watch.
func (t *Tx) SaveJobWatch(w record.JobWatch) error {
	return t.exec("INSERT OR REPLACE INTO job_watches VALUES (?, ?, ?, ?)", w.Job, w.Schedule, millis(w.Since), w.Cursor.UnixNano())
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
