package restart

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/clawsup/clawsup/internal/record"
)

// step is one step of a restart. Its functions are in the file of its name.
type step struct {
	name record.StepName
	// record opens the step and saves it, with whatever belongs in the same transaction. It returns errSkip
	// for a step that this restart does not need. Nil is for a step that has nothing to save but itself.
	record func(*worker, context.Context) error
	// requeue hands the restart back to the manager once the step is recorded. A new worker runs it when its turn has come.
	requeue bool
	// run does the work, and does it again after a crash. Until the gateway is touched, an error refuses the restart.
	run func(*worker, context.Context) error
}

var errSkip = errors.New("the step is not needed")

// restartSteps returns the steps of a restart, in order. A recovery joins at restart or rollback, and ends without resume.
func restartSteps() []step {
	return []step{
		{name: record.StepValidate, run: (*worker).validate},
		{name: record.StepRehearse, record: (*worker).recordRehearse, run: (*worker).rehearse},
		{name: record.StepCheckpoint, record: (*worker).recordCheckpoint, requeue: true, run: (*worker).recheck},
		{name: record.StepAnnounce, record: (*worker).recordAnnounce, run: (*worker).announce},
		{name: record.StepRestart, record: (*worker).recordRestart, run: (*worker).restart},
		{name: record.StepVerify, record: (*worker).recordVerify, run: (*worker).verify},
		{name: record.StepRollback, record: (*worker).recordRollback, run: (*worker).rollBack},
		{name: record.StepResume, record: (*worker).recordResume, requeue: true, run: (*worker).resume},
	}
}

// updateSteps returns the steps of an update: those of a restart, with its own before the gateway starts again.
func updateSteps() []step {
	steps := restartSteps()
	return slices.Insert(steps, slices.IndexFunc(steps, named(record.StepRestart)),
		step{name: record.StepBackup, record: recordUpdateStep(record.StepBackup), run: (*worker).backUp},
		step{name: record.StepUpdate, record: recordUpdateStep(record.StepUpdate), run: (*worker).install},
		step{name: record.StepRehearse, record: recordUpdateStep(record.StepRehearse), run: (*worker).rehearseRelease},
	)
}

func named(name record.StepName) func(step) bool { return func(s step) bool { return s.name == name } }

// advance runs the steps from where the record stands. If ctx ends first, the record says where the next manager is to go on.
func (w *worker) advance(ctx context.Context) error {
	for _, s := range w.remainingSteps() {
		if w.Step().Name != s.name {
			err := w.recordStep(ctx, s)
			if errors.Is(err, errSkip) {
				continue
			}
			if err != nil || s.requeue || w.State.Ended() {
				return err
			}
		}
		err := s.run(w, ctx)
		if errors.Is(err, errUpToDate) {
			return w.endUpToDate(ctx)
		}
		if err != nil && len(w.Starts) == 0 {
			return w.refuse(ctx, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// remainingSteps begins with the step that was recorded last, since its outcome may be unknown.
func (w *worker) remainingSteps() []step {
	steps := w.steps
	if w.UpdateTo != "" {
		steps = w.updateSteps
	}
	if w.State.Waiting() && !w.Admitted() { // nothing that is learnt before the checkpoint outlives its worker
		return steps
	}
	if w.UpdateTo != "" && w.Update.Phase != "" { // so that a rehearsal is taken for the second one
		steps = steps[slices.IndexFunc(steps, named(record.StepBackup)):]
	}
	last := cmp.Or(w.Step().Name, record.StepRollback) // only what begins with a rollback has no step yet
	return steps[max(0, slices.IndexFunc(steps, named(last))):]
}

func (w *worker) recordStep(ctx context.Context, s step) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case s.record != nil:
		return s.record(w, ctx)
	}
	w.beginStep(s.name)
	return w.save(ctx)
}
