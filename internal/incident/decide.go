package incident

import (
	"cmp"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

const (
	// steady is how long a problem must stay away for its return to be a new incident.
	steady = 15 * time.Minute
	// grace is the least time that a hidden problem gets to clear once what hid it is over.
	grace = time.Minute
)

// word is what the owner is told of a change.
type word int

const (
	nothing word = iota
	alert
	flapping // an alert that also says that further returns pass in silence
	recovery
)

// observed is i after its problem was seen again. i is the latest incident of
// that problem and subject, and zero if there has been none.
func observed(i record.Incident, p Problem, r Report, now time.Time) record.Incident {
	if !i.Present() {
		if i.State != record.IncidentResolved || now.Sub(i.ResolvedAt).Abs() >= steady && !i.Track.Owed {
			i = record.Incident{Code: p.Code, Subject: r.Subject, State: record.IncidentSuspected}
		}
		i.Detail, i.Action, i.Evidence, i.Fix, i.Track.Condition = "", "", "", "", ""
		i.Track.Owner = r.Owner
		i.Track.Since = cmp.Or(r.Since, now)
		i.Track.DueAt = i.Track.Since.Add(p.After)
		i.Track.Delay, i.Track.HiddenBy, i.Track.Avoid = p.After, p.HiddenBy, r.avoid
		i.Severity, i.Title, i.OpenedAt = p.Severity, p.Title, cmp.Or(i.OpenedAt, i.Track.Since)
	}
	i.Detail, i.Action, i.Evidence = cmp.Or(r.Detail, i.Detail), cmp.Or(r.Action, i.Action), cmp.Or(r.Evidence, i.Evidence)
	i.Fix, i.Track.Condition = cmp.Or(r.Fix, i.Fix, p.Fix), cmp.Or(r.State, i.Track.Condition)
	return i
}

// cleared is i after its problem was seen to be gone. One that is still
// suspected then never was an incident.
func cleared(i record.Incident, action string, now time.Time) record.Incident {
	if i.State == record.IncidentOpen {
		i.State, i.ResolvedAt, i.Action = record.IncidentResolved, now, cmp.Or(action, i.Action)
	}
	i.Track.DueAt, i.Track.Hidden = time.Time{}, false
	return i
}

// unwatched gives a problem that came due while nobody was looking, as in
// sleep or downtime, the time to be seen gone before it opens an incident.
func unwatched(i record.Incident, now time.Time) record.Incident {
	if due := i.Track.DueAt; !due.IsZero() && !i.Track.Hidden && now.Sub(due) > grace {
		i.Track.DueAt = now.Add(grace)
	}
	return i
}

// advanced is i at now, and what that owes the owner. hidden says whether a
// problem that explains it is present.
func advanced(i record.Incident, hidden bool, now time.Time) (record.Incident, word) {
	switch {
	case !i.Track.DueAt.IsZero():
		return waited(i, hidden, now)
	case i.State == record.IncidentOpen && !slices.Contains(i.Track.Told, i.Track.Condition):
		return told(i), alert
	case i.State == record.IncidentResolved && i.Track.Owed && !now.Before(recoveryDue(i, now)):
		i.Track.Owed = false
		return i, recovery
	}
	return i, nothing
}

func waited(i record.Incident, hidden bool, now time.Time) (record.Incident, word) {
	latest := now.Add(max(i.Track.Delay, grace))
	switch {
	case hidden:
		i.Track.Hidden = true
		return i, nothing
	case i.Track.Hidden, i.Track.DueAt.After(latest): // the second: the clock was set back
		i.Track.Hidden, i.Track.DueAt = false, latest
		return i, nothing
	case now.Before(i.Track.DueAt):
		return i, nothing
	}

	returned := i.State == record.IncidentResolved
	i.State, i.ResolvedAt, i.Track.DueAt = record.IncidentOpen, time.Time{}, time.Time{}
	if !returned {
		return told(i), alert
	}
	i.Recurrences++
	switch {
	case i.Severity != record.SeverityInfo && !i.Track.Owed:
		return told(i), flapping
	case !slices.Contains(i.Track.Told, i.Track.Condition):
		return told(i), alert
	}
	return i, nothing
}

func told(i record.Incident) record.Incident {
	if !slices.Contains(i.Track.Told, i.Track.Condition) {
		i.Track.Told = append(slices.Clone(i.Track.Told), i.Track.Condition)
	}
	i.Track.Owed = i.Severity != record.SeverityInfo
	return i
}

// recoveryDue is when the end of a resolved incident is told: at once, unless
// it has been flapping, when it must first stay away.
func recoveryDue(i record.Incident, now time.Time) time.Time {
	wasFlapping := i.Recurrences > 0 && i.ResolvedAt.Sub(i.Track.Since) < steady
	if wasFlapping && i.ResolvedAt.Sub(now) < steady { // unless the clock was set far back
		return i.ResolvedAt.Add(steady)
	}
	return now
}

// nextDue is when time alone will change i. It is zero for never.
func nextDue(i record.Incident, now time.Time) time.Time {
	switch {
	case i.Track.Hidden:
		return time.Time{}
	case i.Present():
		return i.Track.DueAt
	case i.Track.Owed:
		return recoveryDue(i, now)
	}
	return time.Time{}
}

func presentCodes(incidents []record.Incident) map[string]bool {
	present := map[string]bool{}
	for _, i := range incidents {
		present[i.Code] = present[i.Code] || i.Present()
	}
	return present
}

func isHidden(i record.Incident, present map[string]bool) bool {
	return slices.ContainsFunc(i.Track.HiddenBy, func(code string) bool { return present[code] })
}
