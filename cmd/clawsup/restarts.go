package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
	"github.com/clawsup/clawsup/restart"
)

func (a *app) restartsCommand() *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:     "restarts [ID]",
		Short:   "List restarts and recoveries, or show one with each step's evidence",
		Example: "  clawsup restarts\n  clawsup restarts k3x7q2ma --json",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if limit < 1 {
				return usageError("--limit must be at least 1")
			}
			if len(args) == 1 {
				return a.printRestart(cmd.Context(), args[0])
			}
			restarts, err := a.Restarts(cmd.Context(), limit)
			if err != nil {
				return err
			}
			return a.emit(restarts, func() { a.showRestarts(restarts) })
		},
	}
	cmd.Flags().IntVar(&limit, "limit", 100, "list at most `N`")
	return a.withJSON(cmd)
}

func (a *app) printRestart(ctx context.Context, id string) error {
	r, err := a.Restart(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return fmt.Errorf("there is no restart %q; `clawsup restarts` lists them", id)
	} else if err != nil {
		return err
	}
	return a.emit(r, func() { a.showRestart(r) })
}

func (a *app) showRestarts(restarts []record.Restart) {
	if len(restarts) == 0 {
		a.printf("No restarts yet.\n")
		return
	}
	now := time.Now()
	rows := [][]string{{"ID", "WHEN", "STATE", "TOOK", "MESSAGE", "WAKE", "TASK"}}
	for _, r := range restarts {
		rows = append(rows, []string{
			r.ID, prose.Time(r.CreatedAt, now), a.restartState(r.State), prose.Duration(cmp.Or(r.EndedAt, now).Sub(r.CreatedAt)),
			cmp.Or(string(r.Delivery), "-"), cmp.Or(string(r.Wake.State), "-"), cell(r.Task, 60),
		})
	}
	a.table(rows)
}

func (a *app) showRestart(r record.Restart) {
	now := time.Now()
	rows := [][]string{{"Restart", fmt.Sprintf("%s, %s, asked for at %s", r.ID, a.restartState(r.State), prose.Time(r.CreatedAt, now))}}
	add := func(label, text string) {
		if text != "" {
			rows = append(rows, []string{label, plain(text)})
		}
	}
	add("Task", r.Task)
	add("Context", r.Context)
	add("Message", r.ResumeMessage)
	add("Conversation", r.Session)
	var steps, channels []string
	for _, step := range r.Steps {
		steps = append(steps, a.stepLine(step, cmp.Or(step.EndedAt, now)))
	}
	rows = append(rows, []string{"Steps", strings.Join(steps, "\n")})
	add("Health", r.Evidence.Health)
	add("Config", r.Evidence.Config)
	for _, c := range r.Evidence.Channels {
		if c.Connected {
			channels = append(channels, c.Name+" connected")
		} else {
			channels = append(channels, c.Name+": "+cmp.Or(c.Detail, "not connected"))
		}
	}
	add("Channels", strings.Join(channels, "\n"))
	add("Delivery", string(r.Delivery))
	wake := strings.TrimSuffix(string(r.Wake.State)+": "+r.Wake.Detail, ": ")
	if len(r.Wake.Tools) > 0 {
		wake += " (tools: " + strings.Join(r.Wake.Tools, ", ") + ")"
	}
	add("Wake", wake)
	if r.UpdateTo != "" && r.State == record.RestartCompleted {
		add("Update", updateSummary(r))
	}
	add("Outcome", restart.Details(r))
	if r.Recovery != nil {
		add("Before", r.Recovery.Diagnosis)
	}
	a.table(rows)
}
