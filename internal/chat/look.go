package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/evidence"
	"github.com/clawsup/clawsup/internal/headline"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/jobs"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
	"github.com/clawsup/clawsup/internal/subprocess"
	"github.com/clawsup/clawsup/restart"
)

func (s Session) status(ctx context.Context, _ string) (string, error) {
	status, err := s.Status(ctx)
	if err != nil {
		return "", err
	}
	day, err := s.Day(ctx)
	if err != nil {
		status.Warnings = append(status.Warnings, err.Error())
	}
	summary := headline.Summarize(status, day)
	lines := []string{summary.Headline}
	for _, ability := range status.Agent.Abilities() {
		lines = append(lines, strings.TrimSuffix(fmt.Sprintf("%s: %s, %s", ability.Name, ability.State, ability.Detail), ", "))
	}
	var problems []string
	slices.SortStableFunc(status.Incidents, headline.UrgentFirst)
	for _, i := range status.Incidents[:min(len(status.Incidents), mostListed)] {
		problems = append(problems, "• "+incident.Headline(i, status.Time)+dismissal(i, status.Time))
	}
	if problems != nil {
		problems = append(problems, moreProblems(status.Incidents), "`/clawsup incidents` says what to do.")
	}
	gateway := "" // the summary names any other state
	if status.Gateway.State == record.GatewayHealthy && status.Agent.Thinks.State == record.AbilityOK {
		gateway = "The gateway is healthy."
	}
	return prose.Paragraphs(prose.Lines(lines...), prose.Lines(append([]string{gateway}, summary.Reasons...)...), prose.Lines(problems...),
		prose.Lines(status.Warnings...), waitingList(day.Waiting, "approve")), nil
}

func dismissal(i record.Incident, now time.Time) string {
	switch {
	case !i.Acknowledged():
		return ""
	case i.AcknowledgedUntil.IsZero():
		return " (acknowledged)"
	}
	return " (acknowledged until " + prose.Clock(i.AcknowledgedUntil, now) + ")"
}

// incidents lists the open ones, or with --all the latest of any kind.
func (s Session) incidents(ctx context.Context, args string) (string, error) {
	all := isFlag(args, "all")
	incidents, err := s.Incidents(ctx, all)
	if err != nil || len(incidents) == 0 {
		return "No problem is open.", err
	}
	if !all {
		slices.SortStableFunc(incidents, headline.UrgentFirst)
	}
	var entries []string
	for _, i := range incidents[:min(len(incidents), mostListed)] {
		what := incident.Headline(i, time.Now())
		if i.State == record.IncidentResolved {
			entries = append(entries, what+" (over at "+prose.Clock(i.ResolvedAt, time.Now())+")")
			continue
		}
		entries = append(entries, prose.Lines(what+dismissal(i, time.Now()), prose.Truncate(prose.Sentence(i.Detail), 300),
			s.Wording.NextStep(i), "("+i.Code+", id "+i.ID+")"))
	}
	return prose.Paragraphs(append(entries, moreProblems(incidents))...), nil
}

func moreProblems(all []record.Incident) string {
	if len(all) <= mostListed {
		return ""
	}
	return "And " + english.Plural(len(all)-mostListed, "more problem", "") + "."
}

func (s Session) runs(ctx context.Context, args string) (string, error) {
	filter := store.RunFilter{Limit: mostListed}
	if args != "" {
		var err error
		if filter.Job, err = s.jobNamed(ctx, unquote(args)); err != nil {
			return "", err
		}
	}
	runs, err := s.Runs(ctx, filter)
	if err != nil || len(runs) == 0 {
		return "There are no runs of " + cmp.Or(filter.Job, "any job") + ".", err
	}
	var lines []string
	for _, r := range runs {
		lines = append(lines, runLine(r))
	}
	if latest := runs[0]; filter.Job != "" && !latest.Verdict.Good() && latest.Log != "" {
		return prose.Paragraphs(prose.Lines(lines...), s.endOfLog(ctx, latest)), nil
	}
	return prose.Lines(lines...), nil
}

func runLine(r record.Run) string {
	verdict := headline.VerdictName(r.Verdict, r.Unverified)
	line := fmt.Sprintf("%s %s: %s", prose.Clock(r.StartedAt, time.Now()), prose.OneLine(r.Job), verdict)
	switch {
	case r.Delivery == record.DeliveryFailed:
		line += ", but its message was not delivered"
	case r.Delivery == record.DeliveryPending:
		line += ", and its message has not gone out yet"
	case !r.RetryAt.IsZero():
		line += fmt.Sprint(", attempt ", r.Attempt)
	}
	if !r.Verdict.Good() && r.Detail != "" {
		line += ". " + prose.Truncate(jobs.Explain(r), 300)
	}
	return line
}

// endOfLog is empty if the run printed nothing, or its log has gone.
func (s Session) endOfLog(ctx context.Context, run record.Run) string {
	const length = 1000
	tail := subprocess.NewTail(length)
	_, err := s.Log(ctx, run.Job, run.ID, false, func(text string) { _, _ = tail.Write([]byte(text)) })
	text := strings.TrimSpace(evidence.Text(tail.WholeLines()))
	if err != nil || text == "" {
		return ""
	}
	return "Its latest run printed last:\n" + text
}

// jobNamed finds a job whatever letter case the phone gave its name.
func (s Session) jobNamed(ctx context.Context, typed string) (string, error) {
	name, err := config.CleanName(typed)
	if err != nil {
		return "", fmt.Errorf("the job's name %w", err)
	}
	status, err := s.Status(ctx)
	if slices.ContainsFunc(status.Jobs, func(j record.JobStatus) bool { return j.Name == name }) {
		return name, err
	}
	if n := slices.IndexFunc(status.Jobs, func(j record.JobStatus) bool { return strings.EqualFold(j.Name, name) }); n >= 0 {
		name = status.Jobs[n].Name
	}
	return name, err
}

// restarts shows one restart, or lists the latest.
func (s Session) restarts(ctx context.Context, id string) (string, error) {
	if id != "" {
		r, err := s.Restart(ctx, id)
		if errors.Is(err, store.ErrNotFound) {
			err = fmt.Errorf("there is no restart %q; `clawsup restarts` lists them", id)
		}
		return prose.Lines(restartLine(r), restart.FormatChanges(r.Changes), restart.Details(r)), err
	}
	restarts, err := s.Restarts(ctx, mostListed)
	var lines []string
	for _, r := range restarts {
		lines = append(lines, restartLine(r))
	}
	return cmp.Or(prose.Lines(lines...), "There has been no restart."), err
}

func restartLine(r record.Restart) string {
	state := strings.ReplaceAll(string(r.State), "_", " ")
	return fmt.Sprintf("%s %s: %s (%s)", prose.Clock(r.CreatedAt, time.Now()), prose.Truncate(prose.OneLine(r.Task), 100), state, r.ID)
}

// waitingList has each restart that waits for approval, with the command that is this verb for it.
func waitingList(restarts []record.Restart, verb string) string {
	var entries []string
	for _, r := range restarts {
		if r.State == record.RestartAwaitingApproval {
			entries = append(entries, prose.Lines(restartLine(r), restart.FormatChanges(r.Changes), "`/clawsup "+verb+" "+r.ID+"`"))
		}
	}
	return prose.Paragraphs(entries...)
}
