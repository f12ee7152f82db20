package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// Retired reports whether the owner has forgotten a job, or has removed the entry that it last ran under.
func Retired(history record.JobSummary, cfg *config.Config) bool {
	if history.Source != record.SourceClawsup {
		return history.Forgotten
	}
	if _, configured := cfg.Job(history.Job); configured {
		return false
	}
	hadEntry := history.Last.Configured || !history.Last.Slot.IsZero()
	// A config that is bad, or older than the run, may lack an entry that the run had.
	return history.Forgotten || hadEntry && cfg.FileProblems == nil && cfg.ReadAt.After(history.Last.StartedAt)
}

// Forget retires one of clawsup's own jobs, and closes its incidents.
func Forget(tx *store.Tx, tracker incident.Tracker, name string, now time.Time) error {
	return errors.Join(tx.ForgetJob(record.JobKey{Name: name, Source: record.SourceClawsup}, now), tracker.Retire(tx, owner, name, now))
}

// retryAbandoned reports whether the job waits for a retry that nobody is left to start.
func (j *jobFacts) retryAbandoned() bool {
	return j.history.Retrying != nil && abandoned(*j.history.Retrying)
}

// settle records what follows from the config and the processes: that a job is retired or parked, so that
// its old failures do not come back with it, and that a retry is not coming. It reports whether it changed anything.
func (w *Watchdog) settle(ctx context.Context, now time.Time) (changed bool, err error) {
	for _, j := range w.jobs {
		key := record.JobKey{Name: j.name, Source: record.SourceClawsup}
		var change func(*store.Tx) error
		switch {
		case j.retired && !j.history.Forgotten:
			change = func(tx *store.Tx) error { return tx.ForgetJob(key, now) }
		case j.job != nil && j.job.Parked && j.history.Runs > 0 && !j.history.Cleared() && !j.history.Last.EndedAt().After(now):
			change = func(tx *store.Tx) error { return tx.ClearJob(key, now) }
		case j.retryAbandoned():
			change = func(tx *store.Tx) error {
				_, err := tx.GiveUpRetry(*j.history.Retrying)
				return err
			}
		default:
			continue
		}
		if err := w.store.Update(ctx, change); err != nil {
			return changed, err
		}
		changed = true
	}
	return changed, nil
}
