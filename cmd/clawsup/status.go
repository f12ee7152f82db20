package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/supervisor"
)

func (a *app) statusCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:     "status",
		Short:   "Show the gateway, the last restart, open incidents, the outbox and jobs",
		Example: "  clawsup status\n  clawsup status --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := supervisor.Status(cmd.Context(), a.options())
			if err != nil {
				return err
			}
			return a.emit(status, func() { a.showStatus(status) })
		},
	})
}

func (a *app) showStatus(status record.Status) {
	var rows [][]string // each is a label and its text
	for _, section := range []func(record.Status) [][]string{
		a.gatewayRows,

		a.restartRows,

		a.incidentRows,
		a.outboxRows,

		a.jobRows,

		a.auditRows,

		a.daemonRows,
	} {
		rows = append(rows, section(status)...)
	}
	a.table(rows)
}

func (a *app) gatewayRows(status record.Status) [][]string {
	g := status.Gateway
	if g.State == "" {
		return [][]string{{"Gateway", "none (jobs only)"}}
	}
	tint := map[record.GatewayState]colour{record.GatewayHealthy: green, record.GatewayHung: red, record.GatewayDown: red}[g.State]
	if tint == "" {
		tint = yellow
	}
	text := a.paint(tint, string(g.State))
	if !g.Since.IsZero() {
		text += " for " + prose.Duration(status.Time.Sub(g.Since))
	}
	if g.Detail != "" {
		text += ": " + plain(g.Detail)
	}
	if facts := gatewayFacts(g); facts != "" {
		text += "\n" + facts
	}
	rows := [][]string{{"Gateway", text}}
	if p := status.Pause; p != nil {
		until := "`clawsup unpause`"
		if !p.Until.IsZero() {
			until = prose.When(p.Until, status.Time)
		}
		rows = append(rows, []string{a.paint(yellow, "PAUSED"), fmt.Sprintf("since %s: the gateway is not recovered until %s", prose.When(p.Since, status.Time), until)})
	}
	return rows
}

func gatewayFacts(g record.GatewayStatus) string {
	var facts []string
	if g.Version != "" {
		facts = append(facts, "OpenClaw "+g.Version)
	}
	if g.InstalledVersion != "" && g.InstalledVersion != g.Version {
		facts = append(facts, g.InstalledVersion+" installed")
	}
	if g.PID != 0 {
		facts = append(facts, fmt.Sprint("pid ", g.PID))
	}
	if g.Port != 0 {
		facts = append(facts, fmt.Sprint("port ", g.Port))
	}
	if g.Service != "" {
		facts = append(facts, g.Service)
	}
	return plain(strings.Join(facts, ", "))
}

func (a *app) restartRows(status record.Status) [][]string {
	r := status.LastRestart
	if r == nil {
		return nil
	}
	text := fmt.Sprintf("%s, %s: %s (%s)", a.restartState(r.State), prose.When(r.CreatedAt, status.Time), cell(r.Task, 50), r.ID)
	if status.RestartsPending > 0 {
		text += fmt.Sprintf("\n%d not finished; see `clawsup restarts`", status.RestartsPending)
	}
	return [][]string{{"Last restart", text}}
}

func (a *app) restartState(state record.RestartState) string {
	switch state {
	case record.RestartCompleted:
		return a.paint(green, string(state))
	case record.RestartFailed:
		return a.paint(red, string(state))
	}
	return a.paint(yellow, string(state))
}

func (a *app) daemonRows(status record.Status) [][]string {
	d := status.Daemon
	text := a.paint(red, "not running") + ": nothing is watched; run `clawsup install`"
	if d.Running {
		text = fmt.Sprintf("running for %s, clawsup %s, pid %d", prose.Duration(status.Time.Sub(d.StartedAt)), d.Version, d.PID)
	}
	if d.Listen != "" {
		text += ", http://" + d.Listen + "/"
	}
	rows := [][]string{{"Daemon", text}}
	for _, warning := range status.Warnings {
		rows = append(rows, []string{a.paint(yellow, "Warning"), plain(warning)})
	}
	return rows
}
