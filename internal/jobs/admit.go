package jobs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/evidence"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// admit takes the job's lock, or says why the job must be skipped.
func (w *Wrapper) admit(ctx context.Context, o Order, history record.JobSummary) (*ancestry.Lock, evidence.Diagnosis) {
	job := o.Job
	if why := w.blackedOut(ctx, o, history); why.Cause != "" {
		return nil, why
	}
	limit, purpose := job.Timeout.Duration, fmt.Sprintf("job %q", job.Name)
	if limit > 0 && job.Expect.Check != nil {
		limit += checkTimeout(job)
	}
	lock, err := ancestry.Acquire(w.Home.Locks(), job.LockName(), purpose, limit)
	held, refused := errors.AsType[*ancestry.HeldError](err)
	if err != nil && !refused {
		// Where nothing can be written, the lock can still be respected.
		if held, refused = errors.AsType[*ancestry.HeldError](ancestry.Guard(w.Home.Locks(), job.LockName())); !refused {
			w.warn(fmt.Errorf("the job runs without its lock: %w", err))
		}
	}
	switch {
	case !refused:
		return lock, evidence.Diagnosis{}
	case held.Holder.Purpose == purpose:
		return nil, evidence.Diagnosis{Cause: record.CauseOverlap, Detail: held.Error()}
	}
	return nil, evidence.Diagnosis{Cause: record.CauseLockHeld, Detail: held.Error(),
		Fix: "Start it with `clawsup run` once the lock is free. If the holder is a job that can wait, set optional = true on it."}
}

func (w *Wrapper) blackedOut(ctx context.Context, o Order, history record.JobSummary) evidence.Diagnosis {
	if len(o.Rivals) == 0 {
		return evidence.Diagnosis{}
	}
	// Without its records, a rival is judged by its schedule alone.
	var watches map[string]record.JobWatch
	if w.Store != nil {
		watches, _ = w.Store.JobWatches(ctx)
	}
	now, blackout := time.Now(), blackoutOf(o.Job, history)
	for _, rival := range o.Rivals {
		var past record.JobSummary
		if w.Store != nil {
			past, _ = w.Store.JobSummary(ctx, record.SourceClawsup, rival.Name)
		}
		if slot := awaited(rival, watches[rival.Name], past, now); !slot.IsZero() && slot.Sub(now) < blackout {
			return evidence.Diagnosis{Cause: record.CauseBlackout, Detail: fmt.Sprintf("it may need %s, and job %q is due on the lock %q at %s",
				prose.Duration(blackout), rival.Name, rival.LockName(), moment(slot))}
		}
	}
	return evidence.Diagnosis{}
}
