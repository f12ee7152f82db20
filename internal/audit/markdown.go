package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/clawsup/clawsup/internal/jobs"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	// shownRows bounds each list of the page.
	shownRows = 30
	// shownJobs is how many jobs are shown though all is well with them, so that a good day fits on one screen.
	shownJobs = 8
	// shownRuns is how many notable runs of one job are shown.
	shownRuns = 5
)

// Markdown returns the page, which leads with what needs the owner and leaves out empty sections.
func (r Report) Markdown() string { return r.page(shownRows, shownJobs) }

func (r Report) page(rows, plainJobs int) string {
	p := &page{rows: rows}
	p.printf("# Audit of %s: %s\n\n", r.At.Format("2006-01-02 15:04 MST"), r.headline())
	p.printf("On %s since %s (%s audit).\n%s\n", escape(r.where()), r.formatTime(r.From), r.Trigger, r.overview())
	p.list("Needs you", formatEach(r.Findings, findingItem))
	if !r.Previous.IsZero() {
		changes := formatEach(r.Changes, func(c Change) string { return escape(c.Text) })
		if len(changes) == 0 {
			changes = []string{"Nothing has changed."}
		}
		p.list("Since "+r.formatTime(r.Previous), changes)
	}
	r.jobTable(p, plainJobs)
	p.list("Runs to look at", r.runItems())
	p.list("Gateway", slices.Concat(r.gatewayItems(), formatEach(r.Restarts, r.restartItem), formatEach(r.Models, modelItem)))
	p.list("Incidents", formatEach(r.Incidents, r.incidentItem))
	if v := r.Review; v != nil && v.State == ReviewAnswered {
		p.printf("\n## Reviewer\n\nThis is model-written advice. It has not been checked, and nothing acts on it.\n\n%s\n",
			indented(v.Advice, 4))
	} else if v != nil {
		p.printf("\n## Reviewer\n\nThe reviewer gave no advice (%s): %s.\n", v.State, escape(v.Detail))
	}
	return p.String()
}

func formatEach[T any](all []T, item func(T) string) []string {
	items := make([]string, len(all))
	for i, v := range all {
		items[i] = item(v)
	}
	return items
}

func findingItem(f Finding) string {
	tags := f.Code
	if f.New {
		tags += ", new"
	}
	sentence, paste, _ := strings.Cut(f.Fix, "\n")
	item := fmt.Sprintf("**%s** %s (%s): %s\n  Next: %s",
		f.Severity, escape(f.Subject), tags, escapeKeepingCode(f.Message), escapeKeepingCode(sentence))
	if paste != "" {
		item += "\n\n" + indented(paste, 6)
	}
	return item
}

func (j Job) label() string {
	if j.Source == record.SourceGateway {
		return escape(j.Name) + " (gateway)"
	}
	return escape(j.Name)
}

func (j Job) notable() bool { return slices.ContainsFunc(j.Runs, Run.notable) }

// jobTable shows the notable jobs, and sums up the plain ones that there is no room for.
func (r Report) jobTable(p *page, plainJobs int) {
	if len(r.Jobs) == 0 {
		return
	}
	var notable, plain []Job
	for _, j := range r.Jobs {
		if j.notable() {
			notable = append(notable, j)
		} else {
			plain = append(plain, j)
		}
	}
	all := append(notable, plain...)
	shown := min(len(all), p.rows, max(len(notable), plainJobs))
	rows := [][]string{{"Job", "Runs", "Last", "Took", "Usual", "Evidence", "Delivery"}}
	for _, j := range all[:shown] {
		rows = append(rows, r.jobRow(j))
	}
	p.printf("\n## Jobs\n\n")
	p.table(rows)
	rest, unverified := Tally{}, 0
	for _, j := range all[shown:] {
		unverified += j.Unverified
		for verdict, n := range j.Verdicts {
			rest[verdict] += n
		}
	}
	if shown < len(all) {
		p.printf("\nRuns of %s: %s (%d unverified).\n", english.Plural(len(all)-shown, "more job", ""), rest, unverified)
	}
}

func (r Report) jobRow(j Job) []string {
	last, took, usual := "-", "-", "-"
	if len(j.Runs) > 0 {
		last = r.formatTime(j.Runs[0].StartedAt)
		if j.Runs[0].Verdict.Started() && j.Runs[0].Verdict != record.VerdictRunning {
			took = formatSeconds(j.Runs[0].DurationSeconds)
		}
	}
	if j.UsualSeconds > 0 {
		usual = formatSeconds(j.UsualSeconds)
	}
	proven := j.Verdicts[record.VerdictOK] - j.Unverified
	deliveries := []int{j.Deliveries[record.DeliveryDelivered], j.Deliveries[record.DeliveryPending], j.Deliveries[record.DeliveryFailed]}
	return []string{
		j.label(), j.Verdicts.String(), last, took, usual,
		counts([]int{proven, j.Unverified, j.Vanished}, "proven", "unverified", "vanished"),
		counts(deliveries, "delivered", "pending", "failed"),
	}
}

func counts(numbers []int, words ...string) string {
	var parts []string
	for i, n := range numbers {
		if n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", words[i]))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "-")
}

func (r Report) runItems() (items []string) {
	for _, j := range r.Jobs {
		shown := 0
		for _, run := range j.Runs {
			if run.notable() && shown < shownRuns {
				shown, items = shown+1, append(items, r.runItem(j, run))
			}
		}
	}
	return items
}

func (r Report) runItem(j Job, run Run) string {
	facts := []string{escape(jobs.Outcome(record.Run{Verdict: run.Verdict, Cause: run.Cause, Unverified: run.Unverified}))}
	if run.Detail != "" {
		facts = append(facts, escape(run.Detail))
	}
	if run.Pace != "" {
		facts = append(facts, fmt.Sprintf("%s, at %s against the usual %s",
			run.Pace, formatSeconds(run.DurationSeconds), formatSeconds(j.UsualSeconds)))
	}
	for _, e := range run.Evidence {
		if e.Vanished {
			facts = append(facts, escape(e.Path)+" is now gone or empty")
		}
	}
	if run.Fallback != "" {
		facts = append(facts, "answered by the fallback "+escape(run.Fallback))
	}
	if run.Delivery == record.DeliveryPending || run.Delivery == record.DeliveryFailed {
		facts = append(facts, "delivery "+string(run.Delivery))
	}
	return fmt.Sprintf("%s %s: %s", r.formatTime(cmp.Or(run.Slot, run.StartedAt)), j.label(), strings.Join(facts, "; "))
}

func (r Report) gatewayItems() []string {
	g := r.Gateway
	if g == nil {
		return nil
	}
	var spent []string
	for _, state := range record.GatewayStates() {
		if g.Seconds[state] > 0 {
			spent = append(spent, fmt.Sprint(state, " ", formatSeconds(g.Seconds[state])))
		}
	}
	if g.UnwatchedSeconds > 0 {
		spent = append(spent, "not watched "+formatSeconds(g.UnwatchedSeconds))
	}
	now := cmp.Or(string(g.State), "unknown")
	if g.Version != "" {
		now += ", version " + escape(g.Version)
	}
	items := []string{fmt.Sprintf("Now %s. Time spent: %s.", now, strings.Join(spent, ", "))}
	if g.Agent != nil {
		items = append(items, "The agent "+strings.Join(formatEach(g.Agent.Abilities(), r.abilityPhrase), "; ")+".")
	}
	return items
}

func (r Report) abilityPhrase(a record.NamedAbility) string {
	phrase := fmt.Sprintf("%s: %s", a.Name, a.State)
	if !a.At.IsZero() {
		phrase += " at " + r.formatTime(a.At)
	}
	if a.State != record.AbilityOK {
		phrase += " (" + escape(a.Detail) + ")"
	}
	return phrase
}

func (r Report) restartItem(s Restart) string {
	kind, state := "Restart", string(s.State)
	if s.Recovery {
		kind = "Recovery"
	}
	if !s.EndedAt.IsZero() {
		state += " after " + prose.Duration(s.EndedAt.Sub(s.CreatedAt))
	}
	facts := []string{state, s.Reason, s.Evidence.Health, s.Evidence.Config}
	if pid := s.Evidence.Generation.Process.PID; pid != 0 {
		facts = append(facts, fmt.Sprint("pid ", pid))
	}
	for _, c := range s.Evidence.Channels {
		facts = append(facts, c.Name+map[bool]string{true: " connected", false: " not connected"}[c.Connected])
	}
	if s.Woken {
		facts = append(facts, "agent woken")
	}
	if s.Delivered {
		facts = append(facts, "message delivered")
	}
	facts = slices.DeleteFunc(facts, func(fact string) bool { return fact == "" })
	return fmt.Sprintf("%s at %s, %s: %s.", kind, r.formatTime(s.CreatedAt), escape(s.Task), strings.Join(formatEach(facts, escape), "; "))
}

func modelItem(m Model) string {
	item := fmt.Sprintf("Model %s: %s, %s tokens", escape(m.Name), english.Plural(m.Runs, "run", ""), humanize.Comma(int64(m.Tokens)))
	if m.Uncounted > 0 {
		item += fmt.Sprintf(" (unknown for %d)", m.Uncounted)
	}
	if m.FallbackRuns > 0 {
		item += fmt.Sprintf("; **as a fallback** %s, %s tokens",
			english.Plural(m.FallbackRuns, "run", ""), humanize.Comma(int64(m.FallbackTokens)))
	}
	return item + "."
}

func (r Report) incidentItem(i record.Incident) string {
	state := "still open"
	if i.State == record.IncidentResolved {
		state = "resolved after " + prose.Duration(i.ResolvedAt.Sub(i.OpenedAt))
	}
	return fmt.Sprintf("%s %s (%s): %s; %s", r.formatTime(i.OpenedAt), escape(i.Subject), i.Code, escape(i.Title), state)
}
