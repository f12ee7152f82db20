package jobs

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/internal/store"
)

// checkTimeout bounds expect.check, unless the job's own timeout is shorter.
const checkTimeout = 5 * time.Minute

// ErrTaken means that the slot already has its record, so nothing was run.
var ErrTaken = errors.New("this slot has already been run")

// Wrapper runs one job and judges it. It needs a process of its own, since it
// takes every descendant of that process for part of the job.
type Wrapper struct {
	Home config.Home
	// Store is opened with Open, and closed by the caller. It stays nil when that fails, and the job runs all the same.
	Store          *store.Store
	Open           func(context.Context) (*store.Store, error)
	Stdout, Stderr io.Writer
	// Stop ends the job early, as interrupted.
	Stop <-chan os.Signal
	// Begun is called once the start is recorded. It must not wait.
	Begun func()
	// Warn is told what went wrong around the job.
	Warn func(error)
}

// Run carries out the order, and returns the finished run. The only error is ErrTaken.
func (w *Wrapper) Run(ctx context.Context, o Order) (record.Run, error) {
	ctx = context.WithoutCancel(ctx) // a run that is stopped must still be recorded
	run := o.begin(time.Now())
	run.Process, _ = ancestry.Identify(os.Getpid())
	run.Log = filepath.Join(jobLogs(w.Home.Logs(), run.Job), run.ID+".log")
	history, err := w.claim(ctx, o, run)
	if errors.Is(err, ErrTaken) {
		return run, err
	}
	if err != nil {
		w.Warn(fmt.Errorf("the job runs, but its start is not recorded: %w", err))
	}
	w.Begun()

	lock, why := w.admit(ctx, o, history)
	if why.Cause != "" {
		run.Verdict, run.Cause, run.Detail, run.Fix, run.Log = record.VerdictSkipped, why.Cause, oneLine(why.Detail), why.Fix, ""
	} else {
		w.perform(ctx, o, lock, history, &run)
		lock.Release()
	}
	run.Process = record.Process{}
	if err = w.open(ctx); err == nil { // a store that had failed may be back
		run.Delivery, err = o.finish(ctx, w.Store, run)
	}
	if err != nil {
		w.Warn(fmt.Errorf("the store cannot be written, so the run is not recorded: %w", err))
	}
	return run, nil
}

func (w *Wrapper) open(ctx context.Context) (err error) {
	if w.Store == nil {
		w.Store, err = w.Open(ctx)
	}
	return err
}

// begin returns the record of a run that starts now.
func (o Order) begin(now time.Time) record.Run {
	run := record.Run{ID: slotID(o.Job.Name, o.Slot), Job: o.Job.Name, Source: record.SourceClawsup, Slot: o.Slot,
		StartedAt: now, Verdict: record.VerdictRunning, Delivery: record.DeliveryNone}
	if o.Slot.IsZero() {
		run.ID = slotID(o.Job.Name, now) + "-" + strings.ToLower(rand.Text()[:6])
		run.Slot = externalSlot(o.Job, now)
	}
	return run
}

// claim records the intent to run. A slot can be claimed once, whoever tries.
func (w *Wrapper) claim(ctx context.Context, o Order, run record.Run) (history record.JobSummary, err error) {
	if err := w.open(ctx); err != nil {
		return history, err
	}
	err = w.Store.Update(ctx, func(tx *store.Tx) error {
		added, err := tx.AddRun(run)
		if err != nil {
			return err
		}
		if !added {
			return ErrTaken
		}
		if history, err = tx.JobSummary(ctx, run.Source, run.Job); err != nil || o.Slot.IsZero() {
			return err
		}
		return tx.AdvanceJobWatch(run.Job, o.Slot)
	})
	return history, err
}

// admit takes the job's lock, or says why the job must be skipped.
func (w *Wrapper) admit(ctx context.Context, o Order, history record.JobSummary) (*ancestry.Lock, Diagnosis) {
	job := o.Job
	if why := w.blackedOut(ctx, o, history); why.Cause != "" {
		return nil, why
	}
	limit, purpose := job.TimeLimit(), fmt.Sprintf("job %q", job.Name)
	if job.Expect.Check != nil {
		limit += min(limit, checkTimeout)
	}
	lock, err := ancestry.Acquire(w.Home.Locks(), job.LockName(), purpose, limit)
	held, refused := errors.AsType[*ancestry.HeldError](err)
	if err != nil && !refused {
		// Where nothing can be written, the lock can still be respected.
		if held, refused = errors.AsType[*ancestry.HeldError](ancestry.Guard(w.Home.Locks(), job.LockName())); !refused {
			w.Warn(fmt.Errorf("the job runs without its lock: %w", err))
		}
	}
	switch {
	case !refused:
		return lock, Diagnosis{}
	case held.Holder.Purpose == purpose:
		return nil, Diagnosis{Cause: record.CauseOverlap, Detail: held.Error()}
	}
	return nil, Diagnosis{Cause: record.CauseLockHeld, Detail: held.Error(),
		Fix: "Start it with `clawsup run` once the lock is free. If the holder is a job that can wait, set optional = true on it."}
}

func (w *Wrapper) blackedOut(ctx context.Context, o Order, history record.JobSummary) Diagnosis {
	if len(o.Rivals) == 0 {
		return Diagnosis{}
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
			return Diagnosis{Cause: record.CauseBlackout, Detail: fmt.Sprintf("it may need %s, and job %q is due on the lock %q at %s",
				prose.Duration(blackout), rival.Name, rival.LockName(), moment(slot))}
		}
	}
	return Diagnosis{}
}

// perform runs the job under its lock, gathers the evidence, and writes the verdict into run.
func (w *Wrapper) perform(ctx context.Context, o Order, lock *ancestry.Lock, history record.JobSummary, run *record.Run) {
	job, env := o.Job, w.environment(o.Job, *run)
	before := takeBaseline(job, run.Slot, run.StartedAt)
	log := openLog(run.Log)
	run.StartedAt = time.Now()
	f, stdout := w.execute(job, env, lock, log)
	if err := log.close(); err != nil {
		w.Warn(fmt.Errorf("the job's log is incomplete: %w", err))
	}
	pruneJobLogs(filepath.Dir(run.Log), time.Now())

	if job.Expect.JSON {
		f.result = readResult(stdout)
	}
	f.evidence = before.compare(time.Now())
	if job.Expect.JSON {
		f.evidence = append(f.evidence, record.Evidence{Kind: record.EvidenceJSON, Met: f.result.fault.Cause == "",
			Detail: cmp.Or(f.result.fault.Detail, "it printed a usable result")})
	}
	if job.Expect.Check != nil && f.claimsSuccess() {
		var checked record.Evidence
		checked, f.stopped = w.check(ctx, job, env)
		f.evidence = append(f.evidence, checked)
	}

	verdict, why := judge(f, job)
	mask := o.masker(env)
	run.Verdict, run.Cause, run.Detail, run.Fix, run.Resets = verdict, why.Cause, oneLine(mask(why.Detail)), why.Fix, oneLine(why.Resets)
	run.DurationSeconds, run.Evidence = f.took.Round(time.Millisecond).Seconds(), f.evidence
	for i, e := range run.Evidence {
		if e.Path == "" {
			run.Evidence[i].Detail = oneLine(mask(e.Detail))
		}
	}
	if f.startErr == nil {
		run.ExitCode = &f.exitCode
	}
	if verdict == record.VerdictOK {
		run.Unverified, run.Warning = len(f.evidence) == 0, tooQuick(f.took, job, history)
	}
	if verdict.Good() && (job.Announce || job.Expect.JSON) {
		run.Result = excerpt(mask(cmp.Or(f.result.text, lastLines(string(stdout)))), excerptLength)
	}
}

// check runs expect.check, and also returns the signal that cut it short, if one did.
func (w *Wrapper) check(ctx context.Context, job config.Job, env []string) (record.Evidence, syscall.Signal) {
	ctx, cancel := context.WithTimeout(ctx, min(job.TimeLimit(), checkTimeout))
	defer cancel()
	done := make(chan record.Evidence)
	go func() { done <- Check(ctx, job.Expect.Check, job.Dir, env) }()
	select {
	case e := <-done:
		return e, 0
	case signal := <-w.Stop:
		cancel()
		stopped, _ := signal.(syscall.Signal)
		return <-done, stopped
	}
}

func (w *Wrapper) environment(job config.Job, run record.Run) []string {
	installed, _ := os.ReadFile(w.Home.PathFile()) // missing until `clawsup install`
	own := map[string]string{
		"CLAWSUP_HOME": w.Home.Dir, "CLAWSUP_JOB": job.Name, "CLAWSUP_RUN": run.ID, "CLAWSUP_LOG": run.Log, "PWD": job.Dir,
		"CLAWSUP_DATE": Dated("{date}", cmp.Or(run.Slot, run.StartedAt).In(job.Zone())),
	}
	maps.Copy(own, job.Env)
	return environment(os.Environ(), strings.TrimSpace(string(installed)), own)
}

// masker hides the config's secrets, and those in the job's environment, from what is recorded and sent.
func (o Order) masker(env []string) func(string) string {
	return func(text string) string {
		if text == "" {
			return ""
		}
		var known []secret.Value
		for _, s := range o.Secrets {
			known = append(known, secret.Value(s))
		}
		for _, pair := range env {
			if name, value, _ := strings.Cut(pair, "="); secret.Named(name) {
				known = append(known, secret.Value(value))
			}
		}
		return secret.Mask(text[:min(len(text), errorsSize)], known...)
	}
}
