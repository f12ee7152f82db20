package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// incidentsInStatus keeps the status to one screen.
const incidentsInStatus = 5

func (a *app) incidentsCommand() *cobra.Command {
	var all bool
	cmd := a.withJSON(&cobra.Command{
		Use:     "incidents",
		Short:   "List the open problems, with the fix for each",
		Example: "  clawsup incidents\n  clawsup incidents --all --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.json {
				a.Warnf = func(string, ...any) {} // a script gets no warning of a missing daemon
			}
			incidents, err := a.Incidents(cmd.Context(), all)
			if err != nil {
				return err
			}
			return a.emit(incidents, func() { a.showIncidents(incidents, all, time.Now()) })
		},
	})
	cmd.Flags().BoolVar(&all, "all", false, "list the resolved ones too")
	return cmd
}

func (a *app) showIncidents(incidents []record.Incident, all bool, now time.Time) {
	switch {
	case len(incidents) == 0 && all:
		a.printf("There have been no incidents.\n")
	case len(incidents) == 0:
		a.printf("No open incidents.\n")
	case all:
		rows := [][]string{{"BEGAN", "LASTED", "STATE", "CODE", "SUBJECT", "WHAT"}}
		for _, i := range incidents {
			state, end := a.paint(red, string(i.State)), now
			if i.State == record.IncidentResolved {
				state, end = string(i.State), i.ResolvedAt
			} else if i.Acknowledged() {
				state = "acknowledged"
			}
			rows = append(rows, []string{prose.Time(i.OpenedAt, now), prose.Duration(end.Sub(i.OpenedAt)), state,
				i.Code, cell(i.Subject, 30), cell(i.Title+recurrences(i), 70)})
		}
		a.table(rows)
	default:
		for n, i := range incidents {
			if n > 0 {
				a.printf("\n")
			}
			a.showIncident(i, now)
		}
	}
}

func (a *app) showIncident(i record.Incident, now time.Time) {
	a.printf("%s\n", a.incidentHeadline(i, now))
	since := fmt.Sprintf("%s (%s)%s", prose.Time(i.OpenedAt, now), prose.Duration(now.Sub(i.OpenedAt)), recurrences(i))
	var rows [][]string
	fields := [][2]string{
		{"Subject", i.Subject}, {"Since", since}, {"Detail", i.Detail}, {"clawsup", i.Action}, {"Fix", i.Fix}, {"Evidence", i.Evidence},
	}
	for _, row := range fields {
		if row[1] != "" {
			rows = append(rows, []string{"  " + row[0], plain(strings.TrimSpace(row[1]))})
		}
	}
	a.table(rows)
}

func (a *app) incidentHeadline(i record.Incident, now time.Time) string {
	colour, mark := severityColour(i.Severity), ""
	if i.Acknowledged() {
		colour, mark = dim, ", acknowledged"
	}
	if !i.AcknowledgedUntil.IsZero() {
		mark += " until " + prose.Clock(i.AcknowledgedUntil, now)
	}
	return fmt.Sprintf("%s (%s, id %s%s)", a.paint(colour, cell(incident.Headline(i, now), 100)), i.Code, i.ID, mark)
}

func recurrences(i record.Incident) string {
	if i.Recurrences == 0 {
		return ""
	}
	return fmt.Sprintf(", %d times", i.Recurrences+1)
}

func (a *app) incidentRows(status record.Status) [][]string {
	if len(status.Incidents) == 0 {
		return [][]string{{"Incidents", "none"}}
	}
	var lines []string
	for _, i := range status.Incidents[:min(len(status.Incidents), incidentsInStatus)] {
		lines = append(lines, a.incidentHeadline(i, status.Time)+", since "+prose.Time(i.OpenedAt, status.Time))
	}
	lines = append(lines, fmt.Sprintf("%d open; `clawsup incidents` gives the fixes, and `clawsup ack ID` dismisses one",
		len(status.Incidents)))
	return [][]string{{"Incidents", strings.Join(lines, "\n")}}
}
