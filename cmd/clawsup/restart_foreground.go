package main

import (
	"context"
	"errors"
	"os/signal"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/supervisor"
)

// restartInForeground does a daemon's work for one restart.
func (a *app) restartInForeground(ctx context.Context, request control.RestartRequest) error {
	cfg, err := a.loadConfig()
	if err != nil {
		return err
	}
	if supervisor.InGateway(ctx, a.home, cfg) {
		return record.Refusal("no clawsup daemon is running, and this command would die with the gateway that it runs in; run `clawsup install` first")
	}
	// Nobody else could finish the restart, so neither Ctrl-C nor a lost terminal ends it.
	interrupted, stop := interruptible(ctx)
	defer stop()
	signal.Ignore(syscall.SIGPIPE)
	defer context.AfterFunc(interrupted, func() { a.abandon(ctx, request.ID) })()

	options := a.options()
	options.Foreground = true
	running, end := context.WithCancel(ctx)
	ended := make(chan struct{})
	var failure error
	go func() {
		defer close(ended)
		failure = supervisor.Run(running, options)
	}()
	defer func() {
		end()
		<-ended
	}()

	r, err := a.submitRestart(ctx, request)
	for began := time.Now(); errors.Is(err, control.ErrNoDaemon) && time.Since(began) < daemonPatience; r, err = a.submitRestart(ctx, request) {
		select {
		case <-ended:
			if !errors.Is(failure, supervisor.ErrRunning) { // else another command has just taken the home, and serves us too
				return failure
			}
		default:
		}
		time.Sleep(10 * time.Millisecond)
	}
	if err == nil {
		r, err = a.showRestart(ctx, r, false)
	}
	if err != nil {
		return err
	}
	select {
	case <-ended:
	default:
		r = a.linger(interrupted, r)
	}
	return a.concludeRestart(r)
}

// abandon cancels a restart that has not touched the gateway. One that has is seen through.
func (a *app) abandon(ctx context.Context, id string) {
	if _, err := a.cancelRestart(ctx, id); err != nil {
		a.warnf("no daemon could take this restart over, so it is finished first")
	}
}

// linger stays for the restarts that other commands have handed to us, and for what is still to be sent.
func (a *app) linger(ctx context.Context, r record.Restart) record.Restart {
	const wakePatience = 45 * time.Second // outlasts the gateway's recovery of an interrupted turn
	st, err := a.openStore(ctx)
	if err != nil {
		return r
	}
	defer st.Close()
	for busy := true; busy && ctx.Err() == nil; time.Sleep(followEvery) {
		open, _ := st.OpenRestarts(ctx) // the next daemon sees to what cannot be read
		busy = false
		for _, o := range open {
			busy = busy || !o.State.Ended() && o.State != record.RestartAwaitingApproval ||
				o.Wake.State == record.WakePending && o.State != record.RestartFailed && time.Since(o.EndedAt) < wakePatience
		}
	}
	settling, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	_, _ = control.Call(settling, a.home.Socket(), control.Settle, control.None{}) // what is left waits in the outbox
	if now, err := st.Restart(ctx, r.ID); err == nil {
		return now
	}
	return r
}
