package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

func (a *app) runsCommand() *cobra.Command {
	var filter store.RunFilter
	var since config.Duration
	cmd := a.withJSON(&cobra.Command{
		Use:     "runs [JOB]",
		Short:   "List runs with their verdicts, newest first",
		Example: "  clawsup runs\n  clawsup runs morning-brief --since 7d --json",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) == 1 {
				if filter.Job, err = cleanName("job", args[0]); err != nil {
					return err
				}
			}
			if filter.Limit < 0 {
				return usageError("--limit must be 0 or more")
			}
			if since.Duration > 0 {
				filter.From = time.Now().Add(-since.Duration)
			}
			runs, err := a.Runs(cmd.Context(), filter)
			if err != nil {
				return err
			}
			return a.emit(runs, func() { a.showRuns(runs, filter) })
		},
	})
	cmd.Flags().IntVarP(&filter.Limit, "limit", "n", 50, "list at most `N` runs; 0 is all")
	cmd.Flags().Var(&since, "since", "list only runs that started within this long")
	return cmd
}

func (a *app) showRuns(runs []record.Run, filter store.RunFilter) {
	if len(runs) == 0 {
		a.printf("No runs. Try `clawsup run NAME -- COMMAND`, or see the jobs' names in `clawsup status`.\n")
		return
	}
	rows, now := [][]string{{"STARTED", "JOB", "VERDICT", "DURATION", "CAUSE", "DELIVERY", "DETAIL"}}, time.Now()
	for _, r := range runs {
		took := prose.Duration(r.Duration())
		if r.Verdict == record.VerdictRunning {
			took = prose.Duration(now.Sub(r.StartedAt))
		} else if !r.Verdict.Started() {
			took = "-"
		}
		rows = append(rows, []string{prose.Time(r.StartedAt, now), jobCell(r.Job, r.Source), a.verdict(r.Verdict, r.Unverified), took,
			cmp.Or(cell(string(r.Cause), 20), "-"), string(r.Delivery), cell(runDetail(r), 100)})
	}
	a.table(rows)
	if latest := runs[0]; filter.Job != "" && latest.Attribution != nil {
		a.showAttribution(*latest.Attribution)
	}
	if latest := runs[0]; filter.Job != "" && latest.Fix != "" {
		a.printf("\nNext: %s\n", plain(latest.Fix))
	}
}

func jobCell(name string, source record.Source) string {
	if source == record.SourceGateway {
		return cell(name, 32) + " (gateway)"
	}
	return cell(name, 40)
}

func (a *app) verdict(v record.Verdict, unverified bool) string {
	switch {
	case unverified:
		return a.paint(yellow, string(v)+" (unverified)")
	case v.Good():
		return a.paint(green, string(v))
	case v == record.VerdictRunning, v == record.VerdictSkipped:
		return string(v)
	}
	return a.paint(red, string(v))
}

// jobRows is the status's section on jobs, with the failing ones first.
func (a *app) jobRows(status record.Status) [][]string {
	if len(status.Jobs) == 0 {
		return nil
	}
	rank := func(j record.JobStatus) int {
		if j.Verdict == "" || j.Verdict.Good() || j.Verdict == record.VerdictSkipped || j.Excused() {
			return 1
		}
		return 0
	}
	var rows [][]string
	failingFirst := func(x, y record.JobStatus) int { return rank(x) - rank(y) }
	for _, j := range slices.SortedStableFunc(slices.Values(status.Jobs), failingFirst) {
		last, at := "never run", ""
		if j.Verdict != "" {
			last, at = a.verdict(j.Verdict, j.Unverified), prose.Time(j.LastRunAt, status.Time)
		}
		if j.Verdict != "" && j.Excused() {
			last = string(j.Verdict)
		}
		if j.Cause != "" {
			last += fmt.Sprintf(" (%s)", cell(string(j.Cause), 20))
		}
		rows = append(rows, []string{jobCell(j.Name, j.Source), last, at, a.jobRemarks(j, status.Time)})
	}
	return [][]string{{"Jobs", strings.TrimSuffix(formatTable(rows), "\n")}}
}

func (a *app) jobRemarks(j record.JobStatus, now time.Time) string {
	var remarks []string
	add := func(applies bool, remark string) {
		if applies {
			remarks = append(remarks, remark)
		}
	}
	add(j.Running, "running now")
	add(j.Parked, "parked")
	add(j.Acknowledged, "acknowledged")
	add(!j.RetryAt.IsZero() && !j.Running, "next attempt "+prose.Time(j.RetryAt, now))
	add(!j.NextAt.IsZero(), "next "+prose.Time(j.NextAt, now))
	add(j.External, "external")
	add(j.Warning != "", a.paint(yellow, cell(j.Warning, 60)))
	return strings.Join(remarks, ", ")
}

// runDetail also says which attempt a run was, if there was more than one.
func runDetail(r record.Run) string {
	detail := cmp.Or(r.Detail, r.DeliveryError, r.Warning)
	if r.Attempt > 1 || !r.RetryAt.IsZero() {
		return strings.TrimSuffix(fmt.Sprintf("attempt %d: %s", r.Attempt, detail), ": ")
	}
	return detail
}
