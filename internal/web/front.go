package web

import (
	"cmp"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/headline"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// How much the front page shows, which bounds its size. A link leads to the rest.
const (
	shownIncidents = 5
	shownRestarts  = 4
	shownOutages   = 4
	// chartedJobs is how many jobs get a chart. When there are more, only those in trouble do, and the others are folded.
	chartedJobs = 8
	listedJobs  = 50
)

type frontView struct {
	Summary headline.Summary

	Incidents     []incidentView
	MoreIncidents int
	Waiting       []restartLine
	Warnings      []string

	Day      dayView
	Jobs     jobsOverview
	Restarts []restartLine
	// AuditLink is empty before the first audit.
	AuditLink string
}

// NeedsOwner is false when all that is open has been dismissed, or is only for information.
func (f frontView) NeedsOwner() bool {
	return len(f.Waiting)+len(f.Warnings) > 0 || len(f.Incidents) > 0 && f.Incidents[0].Tone >= headline.Warn
}

// dayView is the last 24 hours.
type dayView struct {
	headline.Day
	Work       headline.Work
	LastProven time.Time
	Restarts   int
	// Outages counts them all, and LatestOutages has the last few, newest first.
	Outages       int
	OutageTime    time.Duration
	LatestOutages []headline.Outage
	Timeline      timeline
}

type jobsOverview struct {
	Count   int
	Charted []jobRow
	// Troubled are those in trouble that have no chart, and Folded some of the Fine ones.
	Troubled, Folded []jobRow
	Fine, Unlisted   int
	Legend           []legendEntry
}

// frontPage shows what can be read. The rest becomes a warning.
func (v *visit) frontPage() (page, error) {
	day, dayErr := headline.ReadDay(v.ctx, v.site.Store, v.Status.Time)
	restarts, restartsErr := v.site.Store.PastRestarts(v.ctx, 0, shownRestarts)
	jobs, jobsErr := v.jobsOverview()
	if err := cmp.Or(dayErr, restartsErr, jobsErr); err != nil {
		v.Status.Warnings = append(v.Status.Warnings, v.mask(err.Error()))
	}
	incidents, more := cutAt(v.openIncidents(), shownIncidents)
	waiting, _ := cutAt(day.Waiting, shownRestarts)
	front := frontView{
		Summary: v.summarize(day), Incidents: v.incidentViews(incidents), MoreIncidents: len(more),
		Waiting: v.restartLines(waiting), Warnings: v.Status.Warnings,
		Day: v.dayView(day), Jobs: jobs, Restarts: v.restartLines(restarts),
	}
	if id := v.Status.Audit.Last.ID; id != "" {
		front.AuditLink = v.Root + record.AuditPage(id)
	}
	return page{Title: prose.Printable(front.Summary.Headline), template: "front", Body: front}, nil
}

func (v *visit) summarize(day headline.Day) headline.Summary {
	status := v.Status
	status.Jobs, status.Incidents = slices.Clone(v.jobs), v.incidents
	for n, job := range status.Jobs {
		if headline.OfJob(job) >= headline.Warn { // its name may be cut short, after which no mask would know it
			status.Jobs[n].Name = v.mask(job.Name)
		}
	}
	return masked(v, headline.Summarize(status, day))
}

func (v *visit) dayView(day headline.Day) dayView {
	outages := day.Outages()
	slices.Reverse(outages)
	view := dayView{
		Day: day, Work: day.Work(), LastProven: headline.LastProven(v.jobs), Restarts: len(day.Requested) + len(day.Recovered),
		Outages: len(outages), Timeline: drawTimeline(day, v.Status.Time),
	}
	view.LatestOutages, _ = cutAt(outages, shownOutages)
	for _, outage := range outages {
		view.OutageTime += outage.Length()
	}
	return view
}

func (v *visit) jobsOverview() (o jobsOverview, err error) {
	o.Count, o.Charted, o.Legend = len(v.jobs), v.jobRows(), legend()
	if rows := o.Charted; len(rows) > chartedJobs {
		troubled, fine := cutAt(rows, countTroubled(rows))
		o.Charted, troubled = cutAt(troubled, chartedJobs)
		o.Troubled, _ = cutAt(troubled, listedJobs)
		o.Folded, _ = cutAt(fine, listedJobs-len(o.Troubled))
		o.Fine, o.Unlisted = len(fine), len(troubled)-len(o.Troubled)
	}
	for n := range o.Charted {
		err = cmp.Or(err, v.addChart(&o.Charted[n]))
	}
	return o, err
}
