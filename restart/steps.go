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

// allSteps returns the steps of a restart, in order. A recovery joins at restart or rollback, and ends without resume.
func allSteps() []step {
	return []step{
		{name: record.StepValidate, run: (*worker).validate},
		{name: record.StepCheckpoint, record: (*worker).recordCheckpoint, requeue: true, run: (*worker).recheck},
		{name: record.StepAnnounce, record: (*worker).recordAnnounce, run: (*worker).announce},
		{name: record.StepRestart, record: (*worker).recordRestart, run: (*worker).restart},
		{name: record.StepVerify, record: (*worker).recordVerify, run: (*worker).verify},
		{name: record.StepRollback, record: (*worker).recordRollback, run: (*worker).rollBack},
		{name: record.StepResume, record: (*worker).recordResume, requeue: true, run: (*worker).resume},
	}
}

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
	if w.State.Waiting() && !w.Admitted() { // nothing that is learnt before the checkpoint outlives its worker
		return w.steps
	}
	last := cmp.Or(w.Step().Name, record.StepRollback) // only a recovery that is to roll back has no step yet
	return w.steps[max(0, slices.IndexFunc(w.steps, func(s step) bool { return s.name == last })):]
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
