package ops

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/gateway"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// Foreground is what a command brings to a restart that it must make with no daemon.
type Foreground struct {
	// RunDaemon runs the part of the daemon that a restart needs, until its context ends.
	RunDaemon func(context.Context) error
	// Follow shows a restart until it has ended.
	Follow func(record.Restart) (record.Restart, error)
}

// RestartInForeground does a daemon's work for one restart. If ctx ends, a restart that has not touched
// the gateway is cancelled. One that has is seen through, since nobody else could finish it.
func (c Client) RestartInForeground(ctx context.Context, request control.RestartRequest, f Foreground) (record.Restart, error) {
	uninterrupted := context.WithoutCancel(ctx)
	cfg, err := c.Config()
	if err != nil {
		return record.Restart{}, err
	}
	if c.inGateway(uninterrupted, cfg) {
		return record.Restart{}, record.Refusal(
			"no clawsup daemon is running, and this command would die with the gateway that it runs in; run `clawsup install` first")
	}
	if err := cmp.Or(c.checkNoOpenUpdate(uninterrupted), ctx.Err()); err != nil {
		return record.Restart{}, err
	}
	defer context.AfterFunc(ctx, func() {
		if _, err := c.Cancel(uninterrupted, request.ID); err != nil {
			c.Warnf("no daemon could take this restart over, so it is finished first")
		}
	})()

	running, stop := context.WithCancel(uninterrupted)
	ended := make(chan struct{})
	var daemonErr error
	go func() {
		defer close(ended)
		daemonErr = f.RunDaemon(running)
	}()
	defer func() {
		stop()
		<-ended
	}()

	r, err := c.Submit(uninterrupted, request)
	for began := time.Now(); errors.Is(err, control.ErrNoDaemon) && time.Since(began) < daemonTimeout; {
		if loop.Ready(ended) && !errors.Is(daemonErr, control.ErrRunning) { // else another command has taken the home, and serves us too
			return r, daemonErr
		}
		time.Sleep(10 * time.Millisecond)
		r, err = c.Submit(uninterrupted, request)
	}
	if err == nil {
		r, err = f.Follow(r)
	}
	if err == nil && !loop.Ready(ended) {
		r = c.finishOpenWork(ctx, r)
	}
	return r, err
}

// checkNoOpenUpdate keeps a command from taking over an update, which only the daemon can see through its probation.
func (c Client) checkNoOpenUpdate(ctx context.Context) error {
	// A store that cannot be read refuses the restart later, with its own reason.
	open, _ := withStore(ctx, c, func(st *store.Store) ([]record.Restart, error) { return st.OpenRestarts(ctx) })
	for _, r := range open {
		if r.UpdateTo != "" && !r.State.Ended() && r.State != record.RestartAwaitingApproval {
			return record.Refusal(
				"the update " + r.ID + " is unfinished, and no daemon is running; `clawsup install` starts one, which finishes it")
		}
	}
	return nil
}

// inGateway reports whether this process runs inside the gateway, as an agent's command does.
func (c Client) inGateway(ctx context.Context, cfg *config.Config) bool {
	if openclaw.CalledByAgent(os.Environ()) {
		return true
	}
	g, err := gateway.Find(ctx, c.Home, cfg)
	return err == nil && g.Contains(ctx, os.Getpid())
}

// finishOpenWork waits for the restarts that other commands have handed to us, and for what is still to be sent.
// It returns r as it then stands.
func (c Client) finishOpenWork(ctx context.Context, r record.Restart) record.Restart {
	st, err := c.OpenStore(ctx)
	if err != nil {
		return r
	}
	defer st.Close()
	for busy := true; busy && ctx.Err() == nil; time.Sleep(followEvery) {
		open, _ := st.OpenRestarts(ctx) // the next daemon sees to what cannot be read
		busy = slices.ContainsFunc(open, needsDaemon)
	}
	_, _ = ask(ctx, c, control.Flush, 10*time.Second) // what is left waits in the outbox
	if now, err := st.Restart(ctx, r.ID); err == nil {
		return now
	}
	return r
}

// needsDaemon reports whether a restart will get further if the daemon stays a little longer.
func needsDaemon(r record.Restart) bool {
	const wakeTimeout = 45 * time.Second // outlasts the gateway's recovery of an interrupted turn
	waking := r.Wake.State == record.WakePending && r.State != record.RestartFailed && time.Since(r.EndedAt) < wakeTimeout
	return waking || !r.State.Ended() && r.State != record.RestartAwaitingApproval
}
