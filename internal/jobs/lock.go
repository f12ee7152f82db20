package jobs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/evidence"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// acquireLock takes the job's lock, or says why the job must be skipped.
func (w *Wrapper) acquireLock(ctx context.Context, o Order, history record.JobSummary) (*ancestry.Lock, evidence.Diagnosis) {
	job := o.Job
	if why := w.checkBlackout(ctx, o, history); why.Cause != "" {
		return nil, why
	}
	limit, purpose := job.Timeout.Duration, fmt.Sprintf("job %q", job.Name)
	if limit > 0 && job.Expect.Check != nil {
		limit += checkTimeout(job)
	}
	lock, err := ancestry.Acquire(w.Home.LocksDir(), job.LockName(), purpose, limit)
	held, refused := errors.AsType[*ancestry.HeldError](err)
	if err != nil && !refused {
		// Where nothing can be written, the lock can still be respected.
		if held, refused = errors.AsType[*ancestry.HeldError](ancestry.Guard(w.Home.LocksDir(), job.LockName())); !refused {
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

// checkBlackout says why an optional job must not start now, if it could still hold the lock when a required one is due.
func (w *Wrapper) checkBlackout(ctx context.Context, o Order, history record.JobSummary) evidence.Diagnosis {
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
		slot := reservedSlot(rival, watches[rival.Name], w.history(ctx, rival.Name), now)
		if !slot.IsZero() && slot.Sub(now) < blackout {
			detail := fmt.Sprintf("it may need %s, and job %q is due on the lock %q at %s",
				prose.Duration(blackout), rival.Name, rival.LockName(), prose.DateTime(slot))
			return evidence.Diagnosis{Cause: record.CauseBlackout, Detail: detail}
		}
	}
	return evidence.Diagnosis{}
}

// AwaitLock takes a lock, and tries for as long as wait while an unrelated process holds it.
func AwaitLock(ctx context.Context, dir, name, purpose string, limit, wait time.Duration) (*ancestry.Lock, error) {
	for deadline := time.Now().Add(wait); ; {
		lock, err := ancestry.Acquire(dir, name, purpose, limit)
		if _, held := errors.AsType[*ancestry.HeldError](err); !held || !time.Now().Before(deadline) {
			return lock, err
		}
		if loop.Delay(ctx, 50*time.Millisecond) != nil {
			return nil, err
		}
	}
}

// RunLocked runs cmd under lock, passes signals on to it, and returns its exit code as a shell would.
func RunLocked(lock *ancestry.Lock, cmd *exec.Cmd, signals <-chan os.Signal) (exitCode int, err error) {
	job, err := start(cmd, lock)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitNotFound, fmt.Errorf("cannot start the command: %w", err)
	} else if err != nil {
		return exitNotExecutable, fmt.Errorf("cannot start the command: %w", err)
	}
	for {
		select {
		case <-job.Exited():
			return job.Close()
		case s := <-signals:
			if signal, ok := s.(syscall.Signal); ok && !job.gotFromTerminal(signal) {
				job.Signal(signal)
			}
		}
	}
}
