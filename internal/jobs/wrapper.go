package jobs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/internal/store"
)

// busyTimeout is how long a run that failed or has a message waits for a busy store.
// After that, the next process to use the store takes it from the journal.
const busyTimeout = 45 * time.Second

// ErrTaken means that the slot already has its record, so nothing was run.
var ErrTaken = errors.New("this slot has already been run")

// Wrapper runs one job and judges it. It needs a process of its own, since it
// takes every descendant of that process for part of the job.
type Wrapper struct {
	Home    config.Home
	Journal *Journal
	// Store is opened with Open, and closed by the caller. It stays nil when that fails, and the job runs all the same.
	Store *store.Store
	Open  func(context.Context) (*store.Store, error)
	// The job's streams. Stdin must be a file. Each is /dev/null if nil.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Stop has the signals that ask the job to end, and Pass those that are only passed on to it.
	Stop, Pass <-chan os.Signal
	// OnStart is called once the start is recorded, and OnOverrun when a run with no timeout overruns. Neither may wait.
	OnStart, OnOverrun func()
	// OnRetry is called when a failed run has been recorded, and begins to wait for its next attempt.
	OnRetry func(record.Run)
	// Config reads the config afresh. It is called only before a retry.
	Config func() *config.Config
	// GatewaySecrets is called only when there is text to mask.
	GatewaySecrets func() []secret.Value

	output   *output
	warnings []error
}

// Run carries out the order, and returns its last attempt. The only error is ErrTaken. Call Finish afterwards.
func (w *Wrapper) Run(ctx context.Context, o Order) (record.Run, error) {
	ctx = context.WithoutCancel(ctx) // a run that is stopped must still be recorded
	first := o.newRun(time.Now())
	deadline := retryDeadline(o.Job, first)
	run, err := w.attempt(ctx, o, first, deadline)
	for err == nil && !run.RetryAt.IsZero() {
		w.warnings = w.Finish(run)
		w.output = nil
		w.OnRetry(run)
		if !w.awaitRetry(ctx, o, run, deadline) {
			return w.giveUp(ctx, o, run), nil
		}
		failed := run
		run, err = w.attempt(ctx, o, nextAttempt(first, run.Attempt+1), deadline)
		if run.Verdict == record.VerdictSkipped {
			return w.giveUp(ctx, o, failed), err
		}
	}
	return run, err
}

// attempt runs the job once. A retry must be over by deadline, unless that is zero.
func (w *Wrapper) attempt(ctx context.Context, o Order, run record.Run, deadline time.Time) (record.Run, error) {
	run.Process, _ = ancestry.Identify(os.Getpid())
	run.Log = filepath.Join(jobLogs(w.Home.LogsDir(), run.Job), run.ID+".log")
	w.Journal.Reserve()
	if err := w.claim(ctx, o, run); err != nil {
		return run, err
	}
	w.OnStart()

	history := w.history(ctx, run.Job)
	var quoted content
	lock, why := w.acquireLock(ctx, o, history)
	if why.Cause != "" {
		run.Verdict, run.Cause, run.Fix, run.Log = record.VerdictSkipped, why.Cause, why.Fix, ""
		run.Detail = secret.ExcerptLine(why.Detail, lineLength)
	} else {
		quoted = w.runAndJudge(ctx, o, lock, history, &run)
		lock.Release()
	}
	if run.RetryAt = retryTime(o.Job, run, history.UsualDuration(), deadline, time.Now()); run.RetryAt.IsZero() {
		run.Process = record.Process{}
	}
	return w.record(ctx, o.finalEntry(run, quoted)), nil
}

// Finish waits for whoever reads the job's output to take the rest, and returns what went wrong around the job.
// It comes last because a reader can stall: by now the lock is free, and the run is recorded.
func (w *Wrapper) Finish(run record.Run) []error {
	if w.output != nil {
		cutShort := run.Verdict == record.VerdictTimeout || run.Verdict == record.VerdictInterrupted
		if err := w.output.flush(cutShort, w.Stop); err != nil {
			w.warn(err)
		}
	}
	return w.warnings
}

func (w *Wrapper) warn(err error) { w.warnings = append(w.warnings, err) }

func (w *Wrapper) open(ctx context.Context) (err error) {
	if w.Store == nil {
		w.Store, err = w.Open(ctx)
	}
	return err
}

// history is empty if it cannot be read, so that the job is judged as a new one.
func (w *Wrapper) history(ctx context.Context, job string) (summary record.JobSummary) {
	if w.Store != nil {
		summary, _ = w.Store.JobSummary(ctx, record.SourceClawsup, job)
	}
	return summary
}

// claim records the intent to run, in the store or else in the journal. A slot
// can be claimed once, whoever tries. The only error is ErrTaken.
func (w *Wrapper) claim(ctx context.Context, o Order, run record.Run) error {
	err := w.claimInStore(ctx, o, run)
	if err == nil || errors.Is(err, ErrTaken) {
		return err
	}
	if w.Store != nil {
		if stored, err := w.Store.Run(ctx, run.ID); err == nil && stored.Verdict != record.VerdictMissed {
			return ErrTaken
		}
	}
	journalErr := w.Journal.claim(run)
	if errors.Is(journalErr, ErrTaken) {
		return ErrTaken
	}
	if journalErr != nil || !store.Busy(err) {
		w.warn(fmt.Errorf("the job ran, but its start is not recorded: %w", err))
	}
	return nil
}

func (w *Wrapper) claimInStore(ctx context.Context, o Order, run record.Run) error {
	if err := w.open(ctx); err != nil {
		return err
	}
	if w.Journal.has(run.ID) {
		return ErrTaken
	}
	return w.Store.Update(ctx, func(tx *store.Tx) error {
		switch added, err := tx.AddRun(run); {
		case err != nil:
			return err
		case !added:
			return ErrTaken
		case o.Slot.IsZero() || o.Provisional:
			return nil
		}
		return tx.AdvanceJobWatch(run.Job, o.Slot)
	})
}

// record saves the end of a run. If the store will not take it, the journal keeps it.
func (w *Wrapper) record(ctx context.Context, e entry) record.Run {
	save := func() error {
		if err := w.open(ctx); err != nil { // a store that had failed may be back
			return err
		}
		return w.Journal.flush(ctx, w.Store, e)
	}
	err := save()
	if err == nil {
		return e.Run
	}
	journalErr := w.Journal.add(e)
	urgent := journalErr != nil || !e.Run.Verdict.Good() || len(e.Messages) > 0
	for deadline := time.Now().Add(busyTimeout); urgent && store.Busy(err) && time.Now().Before(deadline) && len(w.Stop) == 0; {
		time.Sleep(100 * time.Millisecond)
		err = save()
	}
	switch {
	case err == nil:
	case journalErr != nil:
		if len(e.Messages) > 0 {
			e.Run.Delivery = record.DeliveryFailed
		}
		w.warn(fmt.Errorf("the store cannot be written, so the run is not recorded: %w", err))
	case !store.Busy(err):
		w.warn(fmt.Errorf("the store cannot be written, so the run is kept aside until it can: %w", err))
	}
	return e.Run
}
