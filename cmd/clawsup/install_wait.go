package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/service"
	"github.com/clawsup/clawsup/supervisor"
)

const (
	servicePoll = 100 * time.Millisecond
	// answerTime is how long a new daemon may take to answer, and lookTime to see its gateway.
	answerTime = time.Minute
	lookTime   = 10 * time.Second
)

func (p *installPlan) ask(ctx context.Context) (record.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return control.Call(ctx, p.home.Socket(), control.Status, control.None{})
}

// checkNoOtherDaemon returns an error if the home is held by a daemon that is not the service's.
func (p *installPlan) checkNoOtherDaemon(ctx context.Context, own record.Service) error {
	status, err := p.ask(ctx)
	silent := errors.Is(err, control.ErrNoAnswer)
	switch {
	case silent && own.PID == 0:
		return fmt.Errorf("a clawsup daemon has %s but does not answer; end that process, and install again", p.home.Dir)
	case err == nil && !status.Daemon.Running:
		return errors.New("a `clawsup restart` is running in the foreground; install when it has ended")
	case err != nil, status.Daemon.PID == own.PID:
		return nil //nolint:nilerr // there is no daemon, or it is the service's own
	}
	return fmt.Errorf("a clawsup daemon (pid %d) already has %s, and it is not the %s; stop it with Ctrl-C or `kill %[1]d`, "+
		"or with `clawsup uninstall` if it is another service, and install again", status.Daemon.PID, p.home.Dir, p.Driver())
}

// runsUnder reports whether this command is part of the service, as one of a
// child gateway's agent is. Waiting for that service to stop would block its drain.
func runsUnder(state record.Service) bool {
	daemon, err := ancestry.Identify(state.PID)
	if err != nil {
		return false
	}
	below, _ := ancestry.Descends(os.Getpid(), daemon) // in doubt, wait
	return below || ancestry.SameService(os.Getpid(), daemon)
}

// awaitStop waits until the service's process has ended, which takes a child gateway's drain.
func (a *app) awaitStop(ctx context.Context, before record.Service) error {
	daemon, err := ancestry.Identify(before.PID)
	if errors.Is(err, ancestry.ErrGone) {
		return nil
	}
	limit := before.StopTimeout + answerTime
	for began, told := time.Now(), false; ctx.Err() == nil; time.Sleep(servicePoll) {
		if alive, err := ancestry.Alive(daemon); err == nil && !alive {
			return nil
		}
		switch waited := time.Since(began); {
		case waited > limit:
			return fmt.Errorf("the old daemon (pid %d) has not ended after %v", daemon.PID, limit)
		case waited > 3*time.Second && !told:
			told = true
			a.warnf("waiting for the old daemon to stop; it lets a child gateway drain first")
		}
	}
	return ctx.Err()
}

// awaitDaemon returns the status of the service's new daemon, once that has looked at the gateway.
func (a *app) awaitDaemon(ctx context.Context, plan *installPlan, before record.Service) (record.Status, error) {
	began := time.Now()
	if err := a.awaitStop(ctx, before); err != nil {
		return record.Status{}, err
	}
	driver := plan.Driver()
	var answered time.Time
	for deadline := time.Now().Add(answerTime); ; time.Sleep(servicePoll) {
		state, stateErr := driver.State(ctx)
		status, err := plan.ask(ctx)
		switch {
		case err == nil && status.Daemon.PID == state.PID:
			if answered = cmp.Or(answered, time.Now()); hasLooked(status.Gateway) || time.Since(answered) > lookTime {
				return status, nil
			}
		case state.Run != before.Run && state.PID == 0 && state.Exit != "":
			return status, plan.failure(ctx, driver, began, "ended at once ("+state.Exit+")")
		case time.Now().After(deadline):
			return status, errors.Join(plan.failure(ctx, driver, began, "does not answer"), stateErr)
		}
	}
}

func hasLooked(g record.GatewayStatus) bool {
	switch config.Kind(g.Kind) {
	case config.KindNone:
		return true
	case config.KindOpenClaw:
		return g.State != "" && (!g.Ready || g.Version != "")
	}
	return g.State != ""
}

func (p *installPlan) failure(ctx context.Context, driver service.Driver, since time.Time, what string) error {
	text := fmt.Sprintf("the %s is installed, but its daemon %s. The manager keeps trying; `clawsup uninstall` ends that.", driver, what)
	known := supervisor.KnownSecrets(ctx, supervisor.Options{Home: p.home}, p.cfg)
	if lines := secret.Lines(driver.LastLines(ctx, since, 10), known...); len(lines) > 0 {
		text += " Its last lines:\n  " + strings.Join(lines, "\n  ")
	}
	return errors.New(secret.Mask(text, known...))
}
