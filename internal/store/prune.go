package store

import (
	"errors"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// Prune removes what has passed its age. The bounds on numbers are kept by each write.
func (t *Tx) Prune(now time.Time) error {
	// A forgotten job gives up its series, and so its place among record.MaxJobNames.
	const forgotten = " AND a != ?1 AND a NOT IN (SELECT job FROM job_summaries)"
	return errors.Join(
		t.PruneRuns(now),
		t.exec("DELETE FROM counters WHERE name IN (?2, ?3, ?4)"+forgotten, record.OtherJobs, record.SeriesJobRuns, record.SeriesJobTokens, record.SeriesJobFallbacks),
		t.exec("DELETE FROM histograms WHERE name = ?2"+forgotten, record.OtherJobs, record.SeriesJobDuration),
		t.exec("UPDATE messages SET text = NULL WHERE delivery = 'failed' AND created_at <= ? AND text IS NOT NULL", millis(now.Add(-failedAge))))
}
