package web

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/clawsup/clawsup/internal/headline"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// incidentView is a masked incident, with its words ready.
type incidentView struct {
	record.Incident
	Link, Headline string
	Tone           headline.Tone
	// Label is its severity while it asks something of the owner, and else why it does not.
	Label, When string
}

// openIncidents returns them as they are stored, the most urgent first.
func (v *visit) openIncidents() []record.Incident {
	return slices.SortedStableFunc(slices.Values(v.incidents), headline.UrgentFirst)
}

func (v *visit) incidentViews(stored []record.Incident) []incidentView {
	views := make([]incidentView, len(stored))
	for n, i := range masked(v, stored) {
		view := incidentView{
			Incident: i, Link: v.Root + i.Page(), Headline: prose.Printable(incident.Headline(i, v.Status.Time)),
			Tone: headline.OfIncident(i), Label: string(i.Severity), When: "began " + v.Ago(i.OpenedAt),
		}
		if i.State == record.IncidentResolved {
			view.When = v.Clock(i.OpenedAt) + ", for " + prose.Duration(i.ResolvedAt.Sub(i.OpenedAt))
		}
		switch {
		case i.State == record.IncidentResolved && i.Track.Retired:
			view.Label = "closed with its subject"
		case i.State == record.IncidentResolved && i.Track.ReplacedBy != "":
			view.Label = "went on as " + i.Track.ReplacedBy
		case i.State == record.IncidentResolved:
			view.Label = "over"
		case i.Acknowledged():
			view.Label = "acknowledged"
		}
		views[n] = view
	}
	return views
}

type incidentsView struct {
	Open, Past []incidentView
	NoneOpen   bool
	Pager      pager
}

// incidentsPage pages through one list, of the open incidents and then the past ones.
func (v *visit) incidentsPage() (page, error) {
	var unreadable error
	all, links, err := readPage(v, func(offset, limit int) ([]record.Incident, error) {
		skipped, open := cutAt(v.openIncidents(), offset)
		open, _ = cutAt(open, limit)
		var past []record.Incident
		past, unreadable = v.site.Store.PastIncidents(v.ctx, offset-len(skipped), limit-len(open))
		return append(open, past...), nil // the open ones are known even while the store has failed
	})
	if len(all) == 0 && unreadable != nil {
		err = unreadable
	}
	view := incidentsView{NoneOpen: len(v.incidents) == 0, Pager: links}
	for _, i := range v.incidentViews(all) {
		if i.State == record.IncidentResolved {
			view.Past = append(view.Past, i)
		} else {
			view.Open = append(view.Open, i)
		}
	}
	return page{Title: "Incidents", template: "incidents", Body: view}, err
}

type incidentDetails struct {
	incidentView
	Facts facts
	// JobLink is set if its subject is a job, and Run if it is about one run that is still kept.
	JobLink string
	Run     *runView
}

func (v *visit) incidentPage() (page, error) {
	stored, err := v.findIncident(v.request.PathValue("id"))
	if err != nil {
		return page{}, err
	}
	i, now := v.incidentViews([]record.Incident{stored})[0], v.Status.Time
	view := incidentDetails{incidentView: i}
	view.Facts.addTime("Began", i.OpenedAt, now)
	view.Facts.addTime("Ended", i.ResolvedAt, now)
	if i.Recurrences > 0 {
		view.Facts.add("Times it happened", strconv.Itoa(i.Recurrences+1))
	}
	view.Facts.addTime("Acknowledged", i.AcknowledgedAt, now)
	view.Facts.addTime("Dismissed until", i.AcknowledgedUntil, now)
	view.Facts.add("Code", i.Code)
	view.Facts.add("Subject", i.Subject)
	if n := slices.IndexFunc(v.jobs, func(job record.JobStatus) bool { return job.IsSubject(stored.Subject) }); n >= 0 {
		view.JobLink = v.jobRow(v.jobs[n]).Link
	}
	if run, err := v.readRun(stored.RunID); err == nil { // the incident is worth showing without it
		view.Run, view.JobLink = &run, run.JobLink
		if run.Output != "" && strings.HasPrefix(i.Fix, "Run `clawsup logs ") {
			view.Fix = "Read the end of its output, below."
		}
	}
	return page{Title: i.Headline, template: "incident", Body: view}, nil
}

// findIncident looks in the status first, which has the open ones even while the store has failed.
func (v *visit) findIncident(id string) (record.Incident, error) {
	if n := slices.IndexFunc(v.incidents, func(i record.Incident) bool { return i.ID == id }); n >= 0 {
		return v.incidents[n], nil
	}
	i, err := v.site.Store.Incident(v.ctx, id)
	if i.State == record.IncidentSuspected {
		err = errors.Join(err, store.ErrNotFound)
	}
	return i, err
}
