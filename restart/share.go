package restart

import (
	"context"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// readyBeforeStop reports whether r was free to go ahead before leader began to stop the gateway.
func readyBeforeStop(r, leader record.Restart) bool {
	stop := leader.Starts[0].At
	return !readyAt(r).After(stop) && !stop.After(time.Now()) // a stop in the future means that the clock was set back
}

// canShare reports whether leader has done all that r asks for.
func canShare(r, leader record.Restart) bool {
	sameConfig := r.ConfigHash == leader.ConfigHash || !r.ApplyConfig && !leader.ApplyConfig
	sameVersion := r.ExpectVersion == leader.ExpectVersion ||
		leader.Outcome == record.RestartCompleted && isVersion(leader.Evidence.Generation.Version, r.ExpectVersion)
	plain := r.Update == nil && leader.Update == nil && r.UndoTo == ""
	return plain && leader.Outcome != "" && readyBeforeStop(r, leader) && sameConfig && sameVersion
}

// share takes the restart straight to its resume step, with its leader's outcome.
func (w *worker) share(ctx context.Context, leader record.Restart) error {
	w.SharedWith, w.Outcome, w.Reason = leader.ID, leader.Outcome, leader.Reason
	w.Starts, w.Evidence, w.Rollback = leader.Starts, leader.Evidence, leader.Rollback
	w.beginStep(record.StepRestart)
	w.endStep(false, "shared with "+leader.ID)
	defer w.history.Unstage(w.ID)
	return w.save(ctx, w.beginResume(ctx)...)
}
