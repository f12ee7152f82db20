package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/control"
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
			incidents, err := a.readIncidents(cmd.Context(), all)
			if err != nil {
				return err
			}
			return a.emit(incidents, func() { a.showIncidents(incidents, all, time.Now()) })
		},
	})
	cmd.Flags().BoolVar(&all, "all", false, "list the resolved ones too")
	return cmd
}

func (a *app) readIncidents(ctx context.Context, all bool) ([]record.Incident, error) {
	// Only the daemon knows the open ones while the store has failed.
	asking, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	open, silence := control.Call(asking, a.home.Socket(), control.Incidents, control.None{})
	if silence == nil && !all {
		return open, nil
	}
	st, err := a.openStore(ctx)
	if err != nil {
		return nil, err
	}
	defer st.Close()
	if errors.Is(silence, control.ErrNoDaemon) && !a.json {
		a.warnf("the daemon is not running, so nothing is being watched")
	}
	if !all {
		return st.OpenIncidents(ctx)
	}
	history, err := st.Incidents(ctx, time.Time{})
	unstored := slices.DeleteFunc(open, func(i record.Incident) bool {
		return slices.ContainsFunc(history, func(stored record.Incident) bool { return stored.ID == i.ID })
	})
	return slices.Insert(history, 0, unstored...), err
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
			}
			rows = append(rows, []string{prose.When(i.OpenedAt, now), prose.Duration(end.Sub(i.OpenedAt)), state, i.Code, cell(i.Subject, 30), cell(i.Title+timesOver(i), 70)})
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
	a.printf("%s\n", a.incidentHeadline(i))
	since := fmt.Sprintf("%s (%s)%s", prose.When(i.OpenedAt, now), prose.Duration(now.Sub(i.OpenedAt)), timesOver(i))
	var rows [][]string
	for _, row := range [][2]string{{"Since", since}, {"Detail", i.Detail}, {"clawsup", i.Action}, {"Fix", i.Fix}, {"Evidence", i.Evidence}} {
		if row[1] != "" {
			rows = append(rows, []string{"  " + row[0], plain(strings.TrimSpace(row[1]))})
		}
	}
	a.table(rows)
}

func (a *app) incidentHeadline(i record.Incident) string {
	tint := map[record.Severity]colour{record.SeverityError: red, record.SeverityWarning: yellow, record.SeverityInfo: dim}[i.Severity]
	return strings.TrimSpace(a.paint(tint, i.Code)+" "+cell(i.Subject, 40)) + ": " + i.Title
}

func timesOver(i record.Incident) string {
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
		lines = append(lines, a.incidentHeadline(i)+", since "+prose.When(i.OpenedAt, status.Time))
	}
	lines = append(lines, fmt.Sprintf("%d open; `clawsup incidents` gives the fixes", len(status.Incidents)))
	return [][]string{{"Incidents", strings.Join(lines, "\n")}}
}
