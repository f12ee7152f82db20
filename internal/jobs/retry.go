package jobs

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/evidence"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// clockCheck is how often a retry that waits looks at the clock. A timer alone would stand still in sleep.
const clockCheck = 5 * time.Second

// retryDeadline is the job's next slot after its first attempt, or zero if it has none.
func retryDeadline(job config.Job, first record.Run) time.Time {
	return nextSlot(job, slices.MaxFunc([]time.Time{first.Slot, first.StartedAt}, time.Time.Compare))
}

// retryTime returns when a run that has ended is tried again, or zero if it is the last attempt.
// usual is how long the job's work takes.
func retryTime(job config.Job, run record.Run, usual time.Duration, deadline, now time.Time) time.Time {
	failed := slices.Contains([]record.Verdict{record.VerdictFailed, record.VerdictZeroWork, record.VerdictTimeout}, run.Verdict)
	if !failed || run.Attempt > job.Retries || !job.RetriesAfter(run) {
		return time.Time{}
	}
	at := now.Round(0).Add(job.RetryDelayOrDefault())
	if run.Cause == record.CauseUsageLimit {
		resets, known := evidence.ResetTime(run.Resets, now, time.Local)
		if !known && job.RetryOn == nil {
			return time.Time{}
		}
		at = slices.MaxFunc([]time.Time{at, resets.Local()}, time.Time.Compare)
	}
	if at.Sub(now) > config.LongestRetryWait || !fitsBefore(deadline, at, max(usual, run.Duration())) {
		return time.Time{}
	}
	return at
}

func fitsBefore(deadline, start time.Time, length time.Duration) bool {
	return deadline.IsZero() || start.Add(length).Before(deadline)
}

// nextAttempt returns the record of a retry that starts now.
func nextAttempt(first record.Run, attempt int) record.Run {
	first.ID, first.Attempt, first.StartedAt = fmt.Sprint(first.ID, "-attempt", attempt), attempt, time.Now()
	return first
}

// awaitRetry waits until a run's next attempt is due, and reports whether that is still wanted.
func (w *Wrapper) awaitRetry(ctx context.Context, o Order, run record.Run, deadline time.Time) bool {
	// The first bound is for a clock that is set back.
	for longest := time.Now().Add(time.Until(run.RetryAt)); time.Now().Before(longest) && time.Now().Before(run.RetryAt); {
		select {
		case <-w.Stop:
			return false
		case <-time.After(min(clockCheck, time.Until(run.RetryAt))):
		}
	}
	cfg := w.Config()
	job, configured := cfg.Job(run.Job)
	withdrawn := job.Parked && !o.Job.Parked || !configured && cfg.FileProblems == nil
	history := w.history(ctx, run.Job)
	ranSince := history.LastID != run.ID && history.LastStarted.After(run.StartedAt)
	return !withdrawn && !ranSince && fitsBefore(deadline, time.Now(), max(history.UsualDuration(), run.Duration()))
}

// giveUp makes run the last attempt after all. If the store fails, the watchdog does so once this process has gone.
func (w *Wrapper) giveUp(ctx context.Context, o Order, run record.Run) record.Run {
	run.RetryAt, run.Process = time.Time{}, record.Process{}
	last := o.finalEntry(run, content{})
	if w.Store == nil || w.Journal.flush(ctx, w.Store) != nil {
		return run
	}
	err := w.Store.Update(ctx, func(tx *store.Tx) error {
		if gaveUp, err := tx.GiveUpRetry(run); !gaveUp || err != nil {
			return err
		}
		return tx.Enqueue(last.Messages...)
	})
	if err != nil {
		w.warn(fmt.Errorf("cannot record that the job is not tried again: %w", err))
	}
	return run
}
