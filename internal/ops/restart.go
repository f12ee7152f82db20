package ops

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
	"github.com/clawsup/clawsup/restart"
)

const (
	followEvery = 50 * time.Millisecond
	// daemonTimeout is how long a daemon that has died gets to be started again.
	daemonTimeout = 30 * time.Second
)

// Restarts lists restarts and recoveries, newest first.
func (c Client) Restarts(ctx context.Context, limit int) ([]record.Restart, error) {
	return withStore(ctx, c, func(st *store.Store) ([]record.Restart, error) { return st.Restarts(ctx, time.Time{}, limit) })
}

// Restart returns the record of one restart, or store.ErrNotFound.
func (c Client) Restart(ctx context.Context, id string) (record.Restart, error) {
	return withStore(ctx, c, func(st *store.Store) (record.Restart, error) { return st.Restart(ctx, restart.ParseID(id)) })
}

// Approve lets a restart that waits for approval go ahead.
func (c Client) Approve(ctx context.Context, id string) (record.Restart, error) {
	request := control.ApproveRequest{ID: restart.ParseID(id), Marked: openclaw.CalledByAgent(os.Environ())}
	r, err := control.Call(ctx, c.Home.Socket(), control.Approve, request)
	if errors.Is(err, control.ErrNoDaemon) {
		err = record.Refusal(fmt.Sprintf("%v, so nothing could make the restart; run `clawsup install`", err))
	}
	return r, err
}

// Cancel calls off a restart that has not touched the gateway.
func (c Client) Cancel(ctx context.Context, id string) (record.Restart, error) {
	return withConfigAndStore(ctx, c, func(cfg *config.Config, st *store.Store) (record.Restart, error) {
		defer c.NotifyDaemon(ctx)
		return restart.Cancel(ctx, st, cfg, restart.ParseID(id))
	})
}

// Submit hands a request for a restart to the daemon, and returns control.ErrNoDaemon if there is none.
// A daemon that dies before it answers is soon started again, and asking twice under one id restarts once.
func (c Client) Submit(ctx context.Context, request control.RestartRequest) (record.Restart, error) {
	request.Marked = openclaw.CalledByAgent(os.Environ())
	route := control.Restart
	if request.UndoTo != "" || request.UpdateTo != "" {
		route = control.Change
	}
	r, err := control.Call(ctx, c.Home.Socket(), route, request)
	if !errors.Is(err, control.ErrNoAnswer) {
		return r, err
	}
	for began := time.Now(); time.Since(began) < daemonTimeout && ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		r, err = control.Call(ctx, c.Home.Socket(), route, request)
		if !errors.Is(err, control.ErrNoAnswer) && !errors.Is(err, control.ErrNoDaemon) {
			return r, err
		}
	}
	return r, fmt.Errorf("%w, so the restart may or may not be made; see `clawsup restarts %s`", control.ErrNoAnswer, request.ID)
}

// Follow passes a restart's record to progress until it has ended, or with acceptedOnly until it can
// no longer be refused. It reads the store, and so outlasts a daemon that dies on the way.
func (c Client) Follow(ctx context.Context, r record.Restart, acceptedOnly bool, progress func(record.Restart)) (record.Restart, error) {
	const pingEvery = 2 * time.Second
	st, err := c.OpenStore(ctx)
	if err != nil {
		return r, fmt.Errorf("cannot follow restart %s, which goes on: %w", r.ID, err)
	}
	defer st.Close()
	heardAt, pingedAt := time.Now(), time.Now()
	for {
		progress(r)
		if r.State.Ended() || acceptedOnly && r.Admitted() {
			return r, nil
		}
		if err := loop.Delay(ctx, followEvery); err != nil {
			return r, err
		}
		if now, err := st.Restart(ctx, r.ID); err == nil {
			r = now
		} else if !store.Unusable(err) || errors.Is(err, store.ErrCorrupt) {
			return r, fmt.Errorf("cannot follow restart %s, which goes on: %w", r.ID, err)
		}
		if time.Since(pingedAt) <= pingEvery {
			continue
		}
		pingedAt = time.Now()
		if c.NotifyDaemon(ctx) {
			heardAt = pingedAt
		}
		// A daemon that is only frozen takes the ping's whole time limit, and is waited for.
		if time.Since(heardAt) > daemonTimeout+pingEvery && time.Since(pingedAt) < followEvery {
			return r, fmt.Errorf("the daemon has stopped with restart %s still %s; "+
				"`clawsup install` starts it, and it then finishes the restart", r.ID, r.State)
		}
	}
}
