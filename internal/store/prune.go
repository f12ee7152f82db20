package store

import (
	"errors"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// Prune removes what has passed its age. The limits on how many rows are kept are applied by each write.
func (t *Tx) Prune(now time.Time) error {
	// A forgotten job gives up its series, and so its place among record.MaxJobNames.
	const forgotten = " AND a != ?1 AND a NOT IN (SELECT job FROM job_summaries)"
	return errors.Join(
		t.PruneRuns(now),
		t.exec("DELETE FROM counters WHERE name IN (?2, ?3, ?4)"+forgotten,
			record.OtherJobs, record.SeriesJobRuns, record.SeriesJobTokens, record.SeriesJobFallbacks),
		t.exec("DELETE FROM histograms WHERE name = ?2"+forgotten, record.OtherJobs, record.SeriesJobDuration),
		t.exec("UPDATE messages SET text = NULL WHERE delivery = 'failed' AND created_at <= ? AND text IS NOT NULL",
			millis(now.Add(-failedAge))))
}

// PruneRuns applies the age limit to every job, and forgets those with no run left.
func (t *Tx) PruneRuns(now time.Time) error {
	return errors.Join(
		t.exec("DELETE FROM runs WHERE started_at < ? AND verdict != 'running' AND delivery != 'pending'", millis(now.Add(-keptRunsFor))),
		t.pruneRunCounts(now),
		t.exec(`DELETE FROM job_summaries WHERE job NOT IN (SELECT job FROM job_watches)
			AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.job = job_summaries.job)`))
}

func (t *Tx) pruneRunCounts(now time.Time) error {
	return t.exec("DELETE FROM run_counts WHERE minute < ? / 60000", millis(now.Add(-keptRunCountsFor)))
}

func (t *Tx) pruneJob(job string, now time.Time) error {
	return t.exec(`DELETE FROM runs WHERE job = ?1 AND verdict != 'running' AND delivery != 'pending' AND started_at < max(?2,
		coalesce((SELECT started_at FROM runs WHERE job = ?1 ORDER BY started_at DESC LIMIT 1 OFFSET ?3), 0))`,
		job, millis(now.Add(-keptRunsFor)), keptRunsPerJob-1)
}
