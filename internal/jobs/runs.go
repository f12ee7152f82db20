package jobs

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// Reconcile brings the store up to date: it takes in the journal, and marks as interrupted each run whose wrapper has died.
func Reconcile(ctx context.Context, s *store.Store, journal *Journal) error {
	if err := journal.flush(ctx, s); err != nil {
		return err
	}
	runs, err := s.RunningRuns(ctx)
	for _, run := range runs {
		if run := resolveAbandoned(ctx, s, journal, run); run.Cause == record.CauseCrash {
			err = errors.Join(err, s.Update(ctx, entry{Run: run}.save))
		}
	}
	return err
}

// Runs returns the runs that filter selects, newest first. It adds those
// that wait in the journal, and sees which have lost their wrapper. It records nothing.
func Runs(ctx context.Context, s *store.Store, journal *Journal, filter store.RunFilter) ([]record.Run, error) {
	kept := journal.runs() // before the store, so that a run which moves there meanwhile is in one or both
	runs, err := s.Runs(ctx, filter)
	runs = merge(runs, kept, filter)
	for i, run := range runs {
		runs[i] = resolveAbandoned(ctx, s, journal, run)
	}
	return runs, err
}

// EarliestStart returns the earliest plausible start of a run of the job that was still going at the time past.
// running holds the job's own runs that have not ended.
func EarliestStart(job config.Job, history record.JobSummary, running []record.Run, past time.Time) time.Time {
	longest := max(job.Timeout.Duration, minOverrun, history.LongestDuration(), history.LastEnded.Sub(history.LastStarted))
	earliest := past.Add(-longest)
	for _, run := range running {
		if run.StartedAt.Before(earliest) {
			earliest = run.StartedAt
		}
	}
	return earliest
}

// pendingRuns returns, oldest first, the runs that the store's summaries may lack:
// those that still run, and those whose end it does not have.
func pendingRuns(ctx context.Context, s *store.Store, journal *Journal) (running, ended []record.Run, err error) {
	kept := journal.runs()
	runs, err := s.RunningRuns(ctx)
	for _, run := range slices.Backward(merge(runs, kept, store.RunFilter{})) {
		if run := resolveAbandoned(ctx, s, journal, run); run.Verdict == record.VerdictRunning {
			running = append(running, run)
		} else {
			ended = append(ended, run)
		}
	}
	return running, ended, err
}

// merge adds the journal's runs to the store's, newest first.
func merge(stored []record.Run, kept map[string]record.Run, filter store.RunFilter) []record.Run {
	runs := make([]record.Run, 0, len(stored))
	for _, run := range stored {
		_, found := kept[run.ID]
		if found && (run.Verdict == record.VerdictRunning || run.Verdict == record.VerdictMissed) {
			continue
		}
		delete(kept, run.ID)
		runs = append(runs, run)
	}
	for _, run := range kept {
		if filter.Matches(run) {
			runs = append(runs, run)
		}
	}
	slices.SortStableFunc(runs, func(a, b record.Run) int { return b.StartedAt.Compare(a.StartedAt) })
	if filter.Limit > 0 {
		return runs[:min(len(runs), filter.Limit)]
	}
	return runs
}

// resolveAbandoned returns the real outcome of a run that is marked running although its wrapper is gone. Any other is unchanged.
func resolveAbandoned(ctx context.Context, s *store.Store, journal *Journal, run record.Run) record.Run {
	if run.Verdict != record.VerdictRunning || !abandoned(run) {
		return run
	}
	// The wrapper may have ended since run was read.
	// Its verdict passes through the journal to the store, so they are read in that order.
	if kept, found := journal.runs()[run.ID]; found && kept.Verdict != record.VerdictRunning {
		return kept
	}
	if stored, err := s.Run(ctx, run.ID); err == nil && stored.Verdict != record.VerdictRunning && stored.Verdict != record.VerdictMissed {
		return stored
	}
	run.Verdict, run.Cause, run.Process = record.VerdictInterrupted, record.CauseCrash, record.Process{}
	run.Detail, run.Fix = "it was marked running, but its process is gone: it was killed, or the machine went down", fixInterrupted
	if log, err := os.Stat(run.Log); err == nil {
		run.DurationSeconds = max(0, log.ModTime().Sub(run.StartedAt).Round(time.Millisecond).Seconds())
	}
	return run
}

// abandoned reports whether a run that is marked running has surely lost its wrapper.
func abandoned(run record.Run) bool {
	alive, err := ancestry.Alive(run.Process)
	return run.Source == record.SourceClawsup && !alive && err == nil
}
