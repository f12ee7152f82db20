package audit

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// previousReport is as much of a checkpoint as the next one is compared with. The zero value is none.
type previousReport struct {
	SchemaVersion int       `json:"schema_version"`
	At            time.Time `json:"at"`
	Findings      []Finding `json:"findings"`
	Gateway       *Gateway  `json:"gateway"`
	Jobs          []struct {
		Name     string        `json:"name"`
		Source   record.Source `json:"source"`
		Schedule string        `json:"schedule"`
	} `json:"jobs"`
	Incidents []record.Incident `json:"incidents"`
}

// compare marks the findings that are new, and lists the changes. Both reports are masked.
func (r *Report) compare(was previousReport) {
	r.Changes = []Change{}
	had, has := map[findingKey]bool{}, map[findingKey]bool{}
	for _, f := range was.Findings {
		had[f.key()] = true
	}
	for i, f := range r.Findings {
		r.Findings[i].New, has[f.key()] = !had[f.key()], true
	}
	if was.At.IsZero() {
		return
	}
	for _, f := range was.Findings {
		if !has[f.key()] && !slices.Contains(r.retired, f.Subject) {
			has[f.key()] = true
			r.addChange(ChangeFinding, "No longer needs you: %s (%s)", f.Subject, f.Code)
		}
	}
	for _, f := range r.Findings {
		if f.New {
			r.addChange(ChangeFinding, "Now needs you: %s (%s)", f.Subject, f.Code)
		}
	}
	r.compareIncidents(was)
	r.compareGateway(was.Gateway)
	for _, s := range r.Restarts {
		if s.EndedAt.After(was.At) {
			r.addChange(ChangeRestart, "Restart %s: %s", s.State, s.Task)
		}
	}
	r.compareJobs(was)
}

func (r *Report) addChange(kind ChangeKind, format string, args ...any) {
	r.Changes = append(r.Changes, Change{kind, fmt.Sprintf(format, args...)})
}

// compareIncidents lists those that came and went, and so were a finding of neither checkpoint.
func (r *Report) compareIncidents(was previousReport) {
	known := map[string]bool{}
	for _, i := range was.Incidents {
		known[i.ID] = true
	}
	for _, i := range r.Incidents {
		if !known[i.ID] && i.ResolvedAt.After(was.At) {
			r.addChange(ChangeIncident, "Opened and resolved: %s (%s)", i.Subject, i.Code)
		}
	}
}

func (r *Report) compareGateway(was *Gateway) {
	g := r.Gateway
	if g == nil || was == nil {
		return
	}
	if g.State != was.State {
		r.addChange(ChangeGateway, "The gateway was %s, and is %s", was.State, g.State)
	}
	if g.Version != was.Version && g.Version != "" && was.Version != "" {
		r.addChange(ChangeGateway, "The gateway went from version %s to %s", was.Version, g.Version)
	}
	if g.ConfigHash != was.ConfigHash && g.ConfigHash != "" && was.ConfigHash != "" {
		r.addChange(ChangeGateway, "The gateway's config file has changed")
	}
}

func (r *Report) compareJobs(was previousReport) {
	before := map[jobKey]string{}
	for _, j := range was.Jobs {
		before[jobKey{j.Name, j.Source}] = j.Schedule
	}
	rescheduled := func(name, from, to string) {
		if from != to {
			r.addChange(ChangeJob, "The schedule of %s was %s, and is %s", name, cmp.Or(from, "none"), cmp.Or(to, "none"))
		}
	}
	for _, j := range r.Jobs {
		rescheduled(j.Name, before[jobKey{j.Name, j.Source}], j.Schedule)
		delete(before, jobKey{j.Name, j.Source})
	}
	for _, j := range was.Jobs {
		if !slices.Contains(r.retired, j.Name) {
			rescheduled(j.Name, before[jobKey{j.Name, j.Source}], "") // only those that are gone are left
		}
	}
	if len(r.newRuns) > 0 {
		r.addChange(ChangeRuns, "Runs: %s", r.newRuns)
	}
}
