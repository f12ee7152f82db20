package install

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
	"github.com/clawsup/clawsup/internal/gateway"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
)

const (
	pollInterval = 100 * time.Millisecond
	// answerTimeout is how long a new daemon may take to answer, and probeTimeout how long to probe its gateway.
	answerTimeout = time.Minute
	probeTimeout  = 10 * time.Second
)

func (p *plan) daemonStatus(ctx context.Context) (record.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return control.Call(ctx, p.home.Socket(), control.Status, control.None{})
}

// runsUnder reports whether this command is part of the service, as it is when the agent of a
// child gateway runs it. Waiting for that service to stop would then block the gateway's drain.
func runsUnder(state record.Service) bool {
	daemon, err := ancestry.Identify(state.PID)
	if err != nil {
		return false
	}
	below, _ := ancestry.Descends(os.Getpid(), daemon) // in doubt, wait
	return below || ancestry.SameService(os.Getpid(), daemon)
}

// awaitStop waits until the service's process has ended, which takes a child gateway's drain.
func (i Installer) awaitStop(ctx context.Context, before record.Service) error {
	daemon, err := ancestry.Identify(before.PID)
	if errors.Is(err, ancestry.ErrGone) {
		return nil
	}
	limit := before.StopTimeout + answerTimeout
	for began, warned := time.Now(), false; ctx.Err() == nil; time.Sleep(pollInterval) {
		if alive, err := ancestry.Alive(daemon); err == nil && !alive {
			return nil
		}
		switch waited := time.Since(began); {
		case waited > limit:
			return fmt.Errorf("the old daemon (pid %d) has not ended after %v", daemon.PID, limit)
		case waited > 3*time.Second && !warned:
			warned = true
			i.Warnf("waiting for the old daemon to stop; it lets a child gateway drain first")
		}
	}
	return ctx.Err()
}

// awaitDaemon returns the status of the service's new daemon, once that has probed the gateway.
func (i Installer) awaitDaemon(ctx context.Context, p *plan, before record.Service) (record.Status, error) {
	began := time.Now()
	if err := i.awaitStop(ctx, before); err != nil {
		return record.Status{}, err
	}
	driver := p.Driver()
	var answered time.Time
	for deadline := time.Now().Add(answerTimeout); ; time.Sleep(pollInterval) {
		state, stateErr := driver.State(ctx)
		status, err := p.daemonStatus(ctx)
		switch {
		case err == nil && status.Daemon.PID == state.PID:
			answered = cmp.Or(answered, time.Now())
			if isProbed(status.Gateway) || time.Since(answered) > probeTimeout {
				return status, nil
			}
		case state.StartID != before.StartID && state.PID == 0 && state.Exit != "":
			return status, i.startError(ctx, p, began, "ended at once ("+state.Exit+")")
		case time.Now().After(deadline):
			return status, errors.Join(i.startError(ctx, p, began, "does not answer"), stateErr)
		}
	}
}

func isProbed(g record.GatewayStatus) bool {
	switch config.Kind(g.Kind) {
	case config.KindNone:
		return true
	case config.KindOpenClaw:
		return g.State != "" && (!g.Ready || g.Version != "")
	}
	return g.State != ""
}

// startError says what became of the new daemon, with its last lines of output.
func (i Installer) startError(ctx context.Context, p *plan, since time.Time, what string) error {
	driver := p.Driver()
	text := fmt.Sprintf("the %s is installed, but its daemon %s. The manager keeps trying; `clawsup uninstall` ends that.", driver, what)
	known := gateway.AllSecrets(ctx, p.home, p.cfg)
	if lines := secret.MaskLines(driver.LastLines(ctx, since, 10), known...); len(lines) > 0 {
		text += " Its last lines:\n  " + strings.Join(lines, "\n  ")
	}
	return errors.New(secret.Mask(text, known...))
}
