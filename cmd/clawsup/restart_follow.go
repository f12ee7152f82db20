package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

const (
	followEvery = 50 * time.Millisecond
	// daemonPatience is how long a daemon that has died gets to be started again.
	daemonPatience = 30 * time.Second
)

// awaitRestart follows a restart until it has ended, or with acceptedOnly until it is
// past refusing. It reads the store, and so outlasts a daemon that dies on the way.
func (a *app) awaitRestart(ctx context.Context, r record.Restart, acceptedOnly bool, each func(record.Restart)) (record.Restart, error) {
	st, err := a.openStore(ctx)
	if err != nil {
		return r, fmt.Errorf("cannot follow restart %s, which goes on: %w", r.ID, err)
	}
	defer st.Close()
	heard, asked := time.Now(), time.Now()
	for {
		if each(r); r.State.Ended() || acceptedOnly && r.Admitted() {
			return r, nil
		}
		select {
		case <-ctx.Done():
			return r, ctx.Err()
		case <-time.After(followEvery):
		}
		now, unread := st.Restart(ctx, r.ID)
		if unread == nil {
			r = now
		} else if !store.Unusable(unread) || errors.Is(unread, store.ErrCorrupt) {
			return r, fmt.Errorf("cannot follow restart %s, which goes on: %w", r.ID, unread)
		}
		if time.Since(asked) > 2*time.Second {
			if asked = time.Now(); control.Poke(ctx, a.home.Socket()) {
				heard = asked
			}
		}
		if time.Since(heard) > daemonPatience+2*time.Second && time.Since(asked) < followEvery {
			return r, fmt.Errorf("the daemon has stopped with restart %s still %s; `clawsup install` starts it, and it then finishes the restart", r.ID, r.State)
		}
	}
}

// showRestart is awaitRestart with each step printed as it ends. A terminal also shows the running one.
func (a *app) showRestart(ctx context.Context, r record.Restart, acceptedOnly bool) (record.Restart, error) {
	shown, live, asking := 0, isTerminal(a.stdout) && !a.json, false
	wipe := func() {
		if live {
			a.printf("\r\x1b[K")
		}
	}
	defer wipe()
	return a.awaitRestart(ctx, r, acceptedOnly, func(r record.Restart) {
		if a.json {
			return
		}
		wipe()
		for ; shown < len(r.Steps) && !r.Steps[shown].EndedAt.IsZero(); shown++ {
			step := r.Steps[shown]
			if r.State == record.RestartRefused && step.Failed {
				step.Detail = "refused" // the reason follows in full
			}
			a.printf("%s\n", a.stepLine(step, step.EndedAt))
		}
		switch waiting := r.State.Waiting() && r.Admitted(); {
		case waiting && r.State == record.RestartAwaitingApproval && !asking && !acceptedOnly:
			asking = true
			a.printf("Waiting for `clawsup approve %s`.\n", r.ID)
		case live && shown < len(r.Steps):
			a.printf("%s", a.stepLine(r.Steps[shown], time.Now()))
		case live && waiting && r.State == record.RestartPending:
			a.printf("… in the queue  %s", prose.Duration(time.Since(r.CreatedAt)))
		}
	})
}

func (a *app) stepLine(step record.Step, until time.Time) string {
	mark := a.paint(green, "✓")
	if step.Failed {
		mark = a.paint(red, "✗")
	} else if step.EndedAt.IsZero() {
		mark = "…"
	}
	line := fmt.Sprintf("%s %-10s %6s", mark, step.Name, prose.Duration(until.Sub(step.StartedAt)))
	if step.Detail != "" {
		line += "  " + cell(step.Detail, 160)
	}
	return line
}
