package restart

import (
	"context"
	"errors"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// errOvertaken means that a waiting restart was approved or cancelled while it was being worked on.
var errOvertaken = errors.New("the restart was changed meanwhile")

// job is one goroutine's work on one restart.
type job struct {
	*Manager
	record.Restart
	gateway Gateway
	// replay means that the latest step was begun by a manager that is gone, so its outcome is unknown.
	replay bool
}

func (j *job) config() *config.Config { return j.o.Config() }
func (j *job) routes() notify.Routes  { return notify.NewRoutes(j.config()) }

// find looks for the gateway again, and keeps the last one if that fails.
func (j *job) find(ctx context.Context) error {
	g, err := j.o.Find(ctx)
	if g != nil {
		j.gateway = g
		return nil
	}
	return err
}

// begin opens a step, unless it is the open one.
func (j *job) begin(name record.StepName) {
	if last := j.Step(); last.Name != name || !last.EndedAt.IsZero() {
		j.Steps = append(j.Steps, record.Step{Name: name, StartedAt: time.Now()})
	}
}

// end closes the open step.
func (j *job) end(failed bool, detail string) {
	if n := len(j.Steps) - 1; n >= 0 && j.Steps[n].EndedAt.IsZero() {
		j.Steps[n].EndedAt, j.Steps[n].Failed, j.Steps[n].Detail = time.Now(), failed, detail
	}
}

func (j *job) save(ctx context.Context) error {
	return j.o.Store.Update(ctx, func(tx *store.Tx) error { return j.write(tx) })
}

// saveWaiting writes a restart and the messages that it owes, unless `approve` or `cancel` has changed its stored state from was.
func (j *job) saveWaiting(ctx context.Context, was record.RestartState, owed ...record.Message) error {
	return j.o.Store.Update(ctx, func(tx *store.Tx) error {
		stored, err := tx.Restart(ctx, j.ID)
		if err == nil && stored.State != was {
			err = errOvertaken
		}
		if err != nil {
			return err
		}
		return j.write(tx, owed...)
	})
}

// note is save for a restart that has touched the gateway, and so must go on whatever the store does.
func (j *job) note(ctx context.Context) { j.o.Fault("record a restart", j.save(ctx)) }

// write saves the restart, and counts it when that ends it.
func (j *job) write(tx *store.Tx, owed ...record.Message) error {
	r := j.Restart
	stored, err := tx.Restart(tx.Context(), r.ID)
	isNew := errors.Is(err, store.ErrNotFound)
	if err != nil && !isNew {
		return err
	}
	if r.State.Ended() && (isNew || !stored.State.Ended()) {
		if err := count(tx, r); err != nil {
			return err
		}
	}
	if len(owed) > 0 {
		if err := tx.Enqueue(owed...); err != nil {
			return err
		}
	}
	return tx.SaveRestart(r)
}

func count(tx *store.Tx, r record.Restart) error {
	if r.Recovery != nil {
		return tx.Count(record.NewSeries("recoveries_total", string(r.State)), 1)
	}
	err := tx.Count(record.NewSeries("restarts_total", string(r.State)), 1)
	if len(r.Starts) == 0 || r.SharedWith != "" {
		return err
	}
	for _, step := range r.Steps {
		err = errors.Join(err, tx.Observe(record.NewSeries("restart_step_duration_seconds", string(step.Name)), step.EndedAt.Sub(step.StartedAt)))
	}
	return errors.Join(err, tx.Observe(record.NewSeries("restart_duration_seconds"), r.EndedAt.Sub(askedAt(r))))
}

// finish puts the restart in its last state.
func (j *job) finish(state record.RestartState) { j.State, j.EndedAt = state, time.Now() }
