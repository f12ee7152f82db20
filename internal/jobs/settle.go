package jobs

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

const detailCrash = "it was marked running, but its process is gone: it was killed, or the machine went down"

// Settle marks as interrupted each run whose wrapper has died, and returns those that are still running.
func Settle(ctx context.Context, s *store.Store) (running []record.Run, err error) {
	runs, err := s.RunningRuns(ctx)
	for _, run := range runs {
		if run.Source != record.SourceClawsup {
			continue
		}
		if !abandoned(run) {
			running = append(running, run)
			continue
		}
		run.Verdict, run.Cause, run.Fix, run.Process = record.VerdictInterrupted, record.CauseCrash, fixInterrupted, record.Process{}
		run.Detail = detailCrash
		if log, err := os.Stat(run.Log); err == nil {
			run.DurationSeconds = max(0, log.ModTime().Sub(run.StartedAt).Round(time.Millisecond).Seconds())
		}
		err = errors.Join(err, s.Update(ctx, func(tx *store.Tx) error {
			_, err := tx.FinishRun(run)
			return err
		}))
	}
	return running, err
}

// abandoned reports whether a run that is marked running has surely lost its wrapper.
func abandoned(run record.Run) bool {
	alive, err := ancestry.Alive(run.Process)
	return run.Source == record.SourceClawsup && !alive && err == nil
}
