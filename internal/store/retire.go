package store

import (
	"errors"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// ClearJob dismisses a job's bad runs so far. The runs stay.
func (t *Tx) ClearJob(job record.JobKey, now time.Time) error {
	summary, err := t.JobSummary(t.ctx, job.Source, job.Name)
	if err != nil || summary.Runs == 0 {
		return err
	}
	summary.Clear(now)
	return t.saveSummary(summary)
}

// ForgetJob retires a job until it runs again: it is cleared, and gives up its metrics. The runs stay.
func (t *Tx) ForgetJob(job record.JobKey, now time.Time) error {
	summary, err := t.JobSummary(t.ctx, job.Source, job.Name)
	if err != nil || summary.Runs == 0 {
		return err
	}
	summary.Clear(now)
	summary.Forgotten = true
	label, err := t.metricLabel(summary.Last)
	if err != nil || label == record.OtherJobs {
		return errors.Join(err, t.saveSummary(summary))
	}
	return errors.Join(
		t.saveSummary(summary),
		t.exec("DELETE FROM counters WHERE a = ? AND name IN (?, ?, ?)",
			label, record.SeriesJobRuns, record.SeriesJobTokens, record.SeriesJobFallbacks),
		t.exec("DELETE FROM histograms WHERE a = ? AND name = ?", label, record.SeriesJobDuration))
}

// GiveUpRetry makes a run the last attempt, if it still waits for the next. It reports whether it did.
func (t *Tx) GiveUpRetry(run record.Run) (gaveUp bool, _ error) {
	summary, err := t.JobSummary(t.ctx, run.Source, run.Job)
	if err != nil || summary.Retrying == nil || summary.Retrying.ID != run.ID {
		return false, err
	}
	_, err = t.saveRun(summary.GiveUpRetry(), "true")
	return true, errors.Join(err, t.saveSummary(summary))
}
