package main

import (
	"context"
	"fmt"
	"time"

	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// showProgress follows a restart, and prints each step as it ends. A terminal also shows the running one.
func (a *app) showProgress(ctx context.Context, r record.Restart, acceptedOnly bool) (record.Restart, error) {
	shown, live, asking := 0, isTerminal(a.stdout) && !a.json, false
	wipe := func() {
		if live {
			a.printf("\r\x1b[K")
		}
	}
	defer wipe()
	return a.Follow(ctx, r, acceptedOnly, func(r record.Restart) {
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
