package web

import (
	"cmp"
	"html/template"
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/headline"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// jobRow has its text ready, since there may be hundreds and a template is slow at logic.
type jobRow struct {
	// Anchor lets a refresh find the row again when it has moved.
	Anchor, Link    string
	Name            string
	Symbol, Verdict string
	// Note is LastRun, unless the job is doing something about that.
	LastRun, Note string

	// Only a row with a chart has these.
	Chart           template.HTML
	RunLink         string
	Schedule, Facts string
	Detail, Warning string

	// job is not masked.
	job  record.JobStatus
	tone headline.Tone
}

// jobRows has those in trouble first, and the rest in order of name.
func (v *visit) jobRows() []jobRow {
	rows := make([]jobRow, len(v.jobs))
	for n, job := range v.jobs {
		rows[n] = v.jobRow(job)
	}
	slices.SortStableFunc(rows, func(a, b jobRow) int { return cmp.Compare(max(b.tone, headline.Good), max(a.tone, headline.Good)) })
	return rows
}

func countTroubled(rows []jobRow) (n int) {
	for n < len(rows) && rows[n].tone >= headline.Warn {
		n++
	}
	return n
}

func (v *visit) jobRow(job record.JobStatus) jobRow {
	shown := record.JobKey{Name: v.mask(job.Name), Source: job.Source}
	row := jobRow{
		Anchor: shown.Page(), Link: v.Root + shown.Page(), Name: prose.Printable(shown.Name),
		Symbol: "v-none", Verdict: "no run yet", job: job, tone: headline.OfJob(job),
	}
	if job.Verdict != "" {
		row.Symbol, row.Verdict = symbolOf(job.Verdict, job.Unverified), outcome(job.Verdict, job.Unverified, job.Cause)
		row.LastRun = v.Ago(job.LastRunAt)
	}
	switch {
	case job.Running:
		row.Note = "running now"
	case !job.RetryAt.IsZero():
		row.Note = "tries again at " + v.Clock(job.RetryAt)
	default:
		row.Note = row.LastRun
	}
	switch {
	case job.Parked:
		row.Symbol, row.Verdict = "v-skipped", "parked"
	case job.Acknowledged:
		row.Verdict += ", acknowledged"
	}
	return row
}

// scheduleText also says if the gateway is the one that runs the job.
func scheduleText(job record.JobStatus) string {
	if job.Source == record.SourceGateway {
		return strings.TrimSuffix("gateway · "+prose.Printable(job.Schedule), " · ")
	}
	return prose.Printable(job.Schedule)
}

// outcome is a verdict with its cause.
func outcome(verdict record.Verdict, unverified bool, cause record.Cause) string {
	if cause == "" {
		return headline.VerdictName(verdict, unverified)
	}
	return headline.VerdictName(verdict, unverified) + " (" + prose.Printable(headline.WithSpaces(cause)) + ")"
}

// addChart gives a row its latest runs, and its details.
func (v *visit) addChart(row *jobRow) error {
	runs, err := v.site.Store.Runs(v.ctx, store.RunFilter{Job: row.job.Name, Source: row.job.Source, Limit: stripRuns})
	lines := v.runLines(runs)
	row.Chart = drawStrip(lines)
	job := masked(v, row.job)
	row.Schedule = scheduleText(job)
	if n := slices.IndexFunc(runs, func(r record.Run) bool { return r.StartedAt.Equal(job.LastRunAt) }); n >= 0 {
		row.RunLink = lines[n].Link
	}
	if row.Warning = prose.Printable(job.Warning); !job.Verdict.Good() {
		row.Detail = prose.Printable(job.Detail)
	}
	var phrases []string
	add := func(known bool, phrase string) {
		if known {
			phrases = append(phrases, strings.ReplaceAll(phrase, " ", "\u00a0")) // lines break between phrases
		}
	}
	add(job.Running, "running now")
	add(!job.RetryAt.IsZero(), "next attempt "+v.Clock(job.RetryAt))
	add(row.LastRun != "", row.LastRun)
	add(row.tone >= headline.Warn && !job.LastSuccess.IsZero(), "last ok "+v.Ago(job.LastSuccess))
	add(job.UsualSeconds > 0, "usually "+prose.Duration(usualDuration(job)))
	add(!job.NextAt.IsZero(), "next "+v.Clock(job.NextAt))
	row.Facts = strings.Join(phrases, " · ")
	return err
}

func usualDuration(job record.JobStatus) time.Duration {
	return time.Duration(job.UsualSeconds * float64(time.Second))
}

func (v *visit) jobsPage() (page, error) {
	return page{Title: "Jobs", template: "jobs", Body: v.jobRows()}, nil
}

type jobView struct {
	jobRow
	Retired   bool
	Facts     facts
	Incidents []incidentView
	Plot      plot
	Legend    []legendEntry
	Runs      []runLine
	Pager     pager
}

func (v *visit) jobPage() (page, error) {
	view, err := v.findJob()
	if err != nil {
		return page{}, err
	}
	runs, links, err := readPage(v, func(offset, limit int) ([]record.Run, error) {
		return v.site.Store.Runs(v.ctx, store.RunFilter{Job: view.job.Name, Source: view.job.Source, Offset: offset, Limit: limit})
	})
	job, now := masked(v, view.job), v.Status.Time
	view.Runs, view.Pager, view.Legend = v.runLines(runs), links, legend()
	view.Plot = drawPlot(view.Runs, usualDuration(job))
	view.Incidents = v.incidentViews(slices.DeleteFunc(v.openIncidents(), func(i record.Incident) bool {
		return !view.job.IsSubject(i.Subject)
	}))
	view.Facts.add("Schedule", scheduleText(job))
	if job.Running {
		view.Facts.add("Now", "running")
	}
	view.Facts.addTime(map[bool]string{true: "Last run", false: "Last due"}[job.Verdict.Started()], job.LastRunAt, now)
	view.Facts.addTime("Last proven run", job.LastProven, now)
	view.Facts.addTime("Next attempt", job.RetryAt, now)
	view.Facts.addTime("Next run", job.NextAt, now)
	return page{Title: view.Name, template: "job", Body: view}, err
}

// findJob finds the job that the address names. Of two with one name it takes clawsup's own, unless the address gives a source.
func (v *visit) findJob() (jobView, error) {
	query := v.request.URL.Query()
	name := cmp.Or(query.Get("name"), v.request.PathValue("name"))
	sources := []record.Source{record.SourceClawsup, record.SourceGateway}
	if query.Has("source") {
		sources = []record.Source{record.Source(query.Get("source"))}
	}
	for _, source := range sources {
		isAsked := func(job record.JobStatus) bool {
			return job.Source == source && (job.Name == name || v.mask(job.Name) == name)
		}
		if n := slices.IndexFunc(v.jobs, isAsked); n >= 0 {
			return jobView{jobRow: v.jobRow(v.jobs[n])}, nil
		}
		// A job that has left the status still has its runs.
		if summary, err := v.site.Store.JobSummary(v.ctx, source, name); err != nil || summary.Runs > 0 {
			return jobView{jobRow: v.jobRow(record.JobStatus{Name: name, Source: source}), Retired: true}, err
		}
	}
	return jobView{}, store.ErrNotFound
}
