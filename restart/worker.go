package restart

import (
	"context"
	"errors"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// errOvertaken means that a waiting restart was approved or cancelled while it was being worked on.
var errOvertaken = errors.New("the restart was changed meanwhile")

// worker is one goroutine's work on one restart.
type worker struct {
	*Manager
	record.Restart
	// storedState is the state that the store was last known to have.
	storedState record.RestartState
	// interrupted means that the latest step was begun by a manager that is gone, so its outcome is unknown.
	interrupted bool

	gateway    Gateway
	checkpoint checkpoint // read during validate
	attempt    *attempt   // nil unless a start is being monitored
}

func (w *worker) config() *config.Config { return w.opts.Config() }
func (w *worker) routes() notify.Routes  { return notify.NewRoutes(w.config()) }

// start is the latest start.
func (w *worker) start() *record.Start { return &w.Starts[len(w.Starts)-1] }

// configHash is the hash of the gateway's config as it is on disk now.
func (w *worker) configHash() string { return configs.Hash(w.gateway) }

// execute is advance for a restart that has acquired the gateway. It releases the gateway, unless ctx ends first.
func (w *worker) execute(ctx context.Context) error {
	defer func() {
		if w.Outcome != "" { // conclude has released it
			return
		}
		w.endAttempt()
		w.closeOldConn()
		if ctx.Err() == nil {
			w.release(nil)
		}
	}()
	if w.State.Waiting() {
		return w.advance(ctx)
	}
	w.opts.OnProgress()
	if !w.interrupted { // a new recovery
		w.saveBestEffort(ctx)
		return w.advance(ctx)
	}
	switch err := w.awaitGateway(ctx); {
	case err == nil:
		return w.advance(ctx)
	case len(w.Starts) == 0:
		return w.refuse(ctx, err)
	case ctx.Err() == nil:
		w.endStep(true, err.Error())
		w.Outcome, w.Reason = record.RestartFailed, err.Error()
		w.conclude(ctx)
	}
	return ctx.Err()
}

// findGateway looks for the gateway again, and keeps the last one if that fails.
func (w *worker) findGateway(ctx context.Context) error {
	g, err := w.opts.FindGateway(ctx)
	if g != nil {
		w.gateway = g
		return nil
	}
	return err
}

// awaitGateway gives a service manager that has just booted the time to answer.
func (w *worker) awaitGateway(ctx context.Context) error {
	waiting, cancel := context.WithTimeout(ctx, w.config().Gateway.StartTimeout.Duration)
	defer cancel()
	for {
		if err := w.findGateway(ctx); err == nil || loop.Delay(waiting, time.Second) != nil {
			return err
		}
	}
}

// beginStep opens a step, unless it is the open one.
func (w *worker) beginStep(name record.StepName) {
	if last := w.Step(); last.Name != name || !last.EndedAt.IsZero() {
		w.endStep(false, "interrupted")
		w.Steps = append(w.Steps, record.Step{Name: name, StartedAt: time.Now()})
	}
}

// endStep closes the open step, if there is one.
func (w *worker) endStep(failed bool, detail string) {
	if n := len(w.Steps) - 1; n >= 0 && w.Steps[n].EndedAt.IsZero() {
		w.Steps[n].EndedAt, w.Steps[n].Failed, w.Steps[n].Detail = time.Now(), failed, detail
	}
}

// finish puts the restart in its last state.
func (w *worker) finish(state record.RestartState) { w.State, w.EndedAt = state, time.Now() }

// save writes the restart and queues messages, in one transaction.
func (w *worker) save(ctx context.Context, messages ...record.Message) error {
	err := w.opts.Store.Update(ctx, func(tx *store.Tx) error { return w.write(tx, messages...) })
	if err == nil {
		w.storedState = w.State
	}
	return err
}

// saveBestEffort is for a restart that has touched the gateway, and so must go on whatever the store does.
func (w *worker) saveBestEffort(ctx context.Context) {
	w.opts.LogError("record a restart", w.save(ctx))
}

// write is save within tx. It counts a restart that has ended, and never undoes an `approve` or a `cancel`.
func (w *worker) write(tx *store.Tx, messages ...record.Message) error {
	stored, err := tx.Restart(tx.Context(), w.ID)
	isNew := errors.Is(err, store.ErrNotFound)
	switch {
	case err != nil && !isNew:
		return err
	case w.storedState.Waiting() && stored.State != w.storedState:
		return errOvertaken
	case w.State.Ended() && (isNew || !stored.State.Ended()):
		if err := countEnded(tx, w.Restart); err != nil {
			return err
		}
	}
	if len(messages) > 0 {
		if err := tx.Enqueue(messages...); err != nil {
			return err
		}
	}
	return tx.SaveRestart(w.Restart)
}

func countEnded(tx *store.Tx, r record.Restart) error {
	if r.Recovery != nil {
		return tx.Count(record.NewSeries("recoveries_total", string(r.State)), 1)
	}
	err := tx.Count(record.NewSeries("restarts_total", string(r.State)), 1)
	if len(r.Starts) == 0 || r.SharedWith != "" {
		return err
	}
	for _, s := range r.Steps {
		err = errors.Join(err, tx.Observe(record.NewSeries("restart_step_duration_seconds", string(s.Name)), s.EndedAt.Sub(s.StartedAt)))
	}
	return errors.Join(err, tx.Observe(record.NewSeries("restart_duration_seconds"), r.EndedAt.Sub(readyAt(r))))
}
