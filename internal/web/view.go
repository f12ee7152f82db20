package web

import (
	"cmp"
	"context"
	"html/template"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/headline"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
)

// shownRestarts is how many of the latest restarts are listed.
const shownRestarts = 8

// view is what the template shows.
type view struct {
	record.Status
	Summary  headline.Summary
	Timeline timeline
	JobRows  []jobRow
	Legend   []legendEntry
	Restarts []restartRow
}

// jobRow has its text ready, since there may be hundreds and a template is slow at logic.
type jobRow struct {
	Name, Schedule  string
	Gateway         bool
	Symbol, Verdict string
	Facts           string
	Detail, Warning string
	Chart           template.HTML
	tone            headline.Tone
}

type legendEntry struct{ Symbol, Name string }

type restartRow struct {
	record.Restart
	Took  time.Duration
	Steps []stepRow
}

// stepRow places a step within its restart, in percent.
type stepRow struct {
	record.Step
	Tone     headline.Tone
	Took     time.Duration
	X, Width float64
}

// buildView reads the status and the history. What cannot be read becomes a warning, and the rest is still shown.
func (s *Site) buildView(ctx context.Context) view {
	status := s.Status(ctx)
	v := view{Status: secret.MaskFields(status, s.Mask), Legend: legend()}
	from := v.Time.Add(-timelineLength)
	spans, timelineErr := s.Store.Timeline(ctx, from, v.Time)
	requested, requestedErr := s.Store.RestartTimes(ctx, false, from, v.Time)
	recovered, recoveredErr := s.Store.RestartTimes(ctx, true, from, v.Time)
	restarts, restartsErr := s.Store.Restarts(ctx, time.Time{}, shownRestarts)
	charts, chartsErr := s.charts.get(ctx, s.Store, status.Jobs)
	if err := cmp.Or(timelineErr, requestedErr, recoveredErr, restartsErr, chartsErr); err != nil {
		v.Warnings = append(v.Warnings, "cannot read the history: "+s.Mask(err.Error()))
	}
	v.Summary, v.Timeline = headline.Summarize(v.Status, restarts), drawTimeline(spans, slices.Concat(requested, recovered), v.Time)
	slices.SortStableFunc(v.Incidents, func(a, b record.Incident) int { return int(incidentTone(b) - incidentTone(a)) })
	for i, job := range status.Jobs {
		drawn := cmp.Or(charts[record.JobKey{Name: job.Name, Source: job.Source}], &chart{})
		v.JobRows = append(v.JobRows, newJobRow(v.Jobs[i], *drawn, v.Time))
	}
	// Those in trouble come first, and the rest stay in order of name.
	slices.SortStableFunc(v.JobRows, func(a, b jobRow) int { return int(max(b.tone, headline.Good) - max(a.tone, headline.Good)) })
	for _, r := range restarts {
		v.Restarts = append(v.Restarts, newRestartRow(secret.MaskFields(r, s.Mask), v.Time))
	}
	return v
}

func incidentTone(i record.Incident) headline.Tone {
	if i.Acknowledged() {
		return headline.Neutral
	}
	return headline.OfSeverity(i.Severity)
}

func newJobRow(job record.JobStatus, drawn chart, now time.Time) jobRow {
	row := jobRow{
		Name: prose.Printable(job.Name), Schedule: prose.Printable(job.Schedule), Gateway: job.Source == record.SourceGateway,
		Symbol: symbolOf(job.Verdict, job.Unverified), Verdict: headline.VerdictName(job.Verdict, job.Unverified),
		Warning: prose.Printable(job.Warning), Chart: drawn.SVG, tone: headline.OfJob(job),
	}
	if job.Verdict == "" {
		row.Symbol, row.Verdict = "v-none", "no run yet"
	}
	if job.Cause != "" {
		row.Verdict += ": " + prose.Printable(headline.WithSpaces(job.Cause))
	}
	if !job.Verdict.Good() {
		row.Detail = prose.Printable(job.Detail)
	}
	var facts []string
	add := func(known bool, fact string) {
		if known {
			facts = append(facts, strings.ReplaceAll(fact, " ", "\u00a0")) // lines break between facts
		}
	}
	add(job.Running, "running now")
	add(job.Parked, "parked")
	add(job.Acknowledged, "acknowledged")
	add(!job.RetryAt.IsZero(), "next attempt "+prose.Clock(job.RetryAt, now))
	add(!job.LastRunAt.IsZero(), "last run "+prose.Ago(job.LastRunAt, now))
	add(row.tone >= headline.Warn && !job.LastSuccess.IsZero(), "last ok "+prose.Ago(job.LastSuccess, now))
	add(job.UsualSeconds > 0, "usually "+prose.Duration(time.Duration(job.UsualSeconds*float64(time.Second))))
	add(drawn.Longest > 0, "longest "+prose.Duration(drawn.Longest))
	add(!job.NextAt.IsZero(), "next "+prose.Clock(job.NextAt, now))
	row.Facts = strings.Join(facts, " · ")
	return row
}

func legend() []legendEntry {
	entries := []legendEntry{{symbolOf(record.VerdictOK, true), "unverified"}}
	for _, verdict := range record.Verdicts() {
		entries = append(entries, legendEntry{symbolOf(verdict, false), headline.WithSpaces(verdict)})
	}
	entries[0], entries[1] = entries[1], entries[0] // ok leads
	return entries
}

func newRestartRow(r record.Restart, now time.Time) restartRow {
	r.Task = prose.Truncate(r.Task, 500)
	row := restartRow{Restart: r}
	var total time.Duration
	for _, step := range r.Steps {
		drawn := stepRow{Step: step, Tone: headline.Good, Took: max(step.EndedAt.Sub(step.StartedAt), 0)}
		switch {
		case step.Failed:
			drawn.Tone = headline.Bad
		case step.EndedAt.IsZero() && !r.State.Ended():
			drawn.Tone, drawn.Took = headline.Warn, max(now.Sub(step.StartedAt), 0)
		case step.EndedAt.IsZero():
			drawn.Tone = headline.Neutral
		}
		row.Steps, total = append(row.Steps, drawn), total+drawn.Took
	}
	// The steps are laid end to end, so that a wait for approval does not flatten them.
	percent := func(d time.Duration) float64 { return math.Round(990*float64(d)/float64(max(total, 1))) / 10 }
	for i, step := range row.Steps {
		row.Steps[i].X, row.Steps[i].Width = percent(row.Took), max(percent(step.Took), 1)
		row.Took += step.Took
	}
	return row
}
