package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

func (a *app) statusCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:     "status",
		Short:   "Show whether the agent hears, thinks and answers, and the gateway, incidents and jobs",
		Example: "  clawsup status\n  clawsup status --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := a.Status(cmd.Context())
			if err != nil {
				return err
			}
			return a.emit(status, func() { a.showStatus(status) })
		},
	})
}

func (a *app) showStatus(status record.Status) {
	// Each row is a label and its text.
	a.table(slices.Concat(a.gatewayRows(status), a.agentRows(status), a.restartRows(status), a.incidentRows(status),
		a.outboxRows(status), a.jobRows(status), a.auditRows(status), a.daemonRows(status)))
}

func (a *app) gatewayRows(status record.Status) [][]string {
	g := status.Gateway
	if g.State == "" {
		return [][]string{{"Gateway", "none (jobs only)"}}
	}
	colours := map[record.GatewayState]colour{record.GatewayHealthy: green, record.GatewayHung: red, record.GatewayDown: red}
	text := a.paint(cmp.Or(colours[g.State], yellow), string(g.State))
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
			until = prose.Time(p.Until, status.Time)
		}
		text := fmt.Sprintf("since %s: the gateway is not recovered until %s", prose.Time(p.Since, status.Time), until)
		rows = append(rows, []string{a.paint(yellow, "PAUSED"), text})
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

func (a *app) agentRows(status record.Status) (rows [][]string) {
	if !status.Gateway.ShowsAgent() {
		return nil
	}
	colours := map[record.AbilityState]colour{record.AbilityOK: green, record.AbilityFailing: red}
	for _, ability := range status.Agent.Abilities() {
		text := a.paint(cmp.Or(colours[ability.State], dim), string(ability.State))
		if !ability.At.IsZero() {
			text += ", " + prose.Ago(ability.At, status.Time)
		}
		if ability.Detail != "" {
			text += ": " + cell(ability.Detail, 160)
		}
		rows = append(rows, []string{strings.ToUpper(ability.Name[:1]) + ability.Name[1:], text})
	}
	return rows
}

func (a *app) restartRows(status record.Status) [][]string {
	r := status.LastRestart
	if r == nil {
		return nil
	}
	text := fmt.Sprintf("%s, %s: %s (%s)", a.restartState(r.State), prose.Time(r.CreatedAt, status.Time), cell(r.Task, 50), r.ID)
	if status.RestartsPending > 0 {
		text += fmt.Sprintf("\n%d not finished; see `clawsup restarts`", status.RestartsPending)
	}
	return [][]string{{"Last restart", text}}
}

func (a *app) restartState(state record.RestartState) string {
	colours := map[record.RestartState]colour{record.RestartCompleted: green, record.RestartFailed: red}
	return a.paint(cmp.Or(colours[state], yellow), string(state))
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
