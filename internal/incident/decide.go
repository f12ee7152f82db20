package incident

import (
	"cmp"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

const (
	// stableAfter is how long a problem must stay away for its return to be a new incident.
	stableAfter = 15 * time.Minute
	// clearGrace is the least time that a hidden problem gets to clear once what hid it is over.
	clearGrace = time.Minute
)

// notice is the kind of message that a change causes.
type notice int

const (
	noNotice notice = iota
	alertNotice
	flappingNotice // an alert that also says that further recurrences will not be announced
	reminderNotice // an alert that comes because an acknowledgement has run out
	recoveryNotice
)

// markPresent returns i after its problem was seen again. i is the latest incident of
// that problem and subject, and zero if there has been none.
func markPresent(i record.Incident, p Problem, r Report, now time.Time) record.Incident {
	i = nameFirstState(i, r)
	if !i.Present() {
		unrelated := now.Sub(i.ResolvedAt).Abs() >= stableAfter || p.PerCause && !slices.Contains(i.Track.AlertedConditions, r.State)
		// One that was dismissed is news again when it returns, however soon.
		dismissed := i.Track.Retired || i.Acknowledged()
		if i.State != record.IncidentResolved || (unrelated || dismissed) && !i.Track.NeedsRecoveryNotice {
			i = record.Incident{Code: p.Code, Subject: r.Subject, State: record.IncidentSuspected}
		}
		i.Detail, i.Action, i.Evidence, i.Fix, i.Track.Condition = "", "", "", "", ""
		i.Track.Owner, i.Track.NoticeAt, i.Track.Remaining = r.Owner, time.Time{}, ""
		i.Track.Resolution, i.Track.ReplacedBy = "", ""
		i.Track.Since = cmp.Or(r.Since, now)
		i.Track.DueAt = i.Track.Since.Add(p.After)
		i.Track.Delay, i.Track.HiddenBy, i.Track.SkipDestination = p.After, p.HiddenBy, r.SkipDestination
		i.Severity, i.OpenedAt = p.Severity, cmp.Or(i.OpenedAt, i.Track.Since)
	}
	returned, otherCause := i.State != record.IncidentOpen, r.State != "" && r.State != i.Track.Condition
	if i.Acknowledged() && (returned || otherCause) { // it is told, even if it has been before
		i = unacknowledged(i)
		i.Track.AlertedConditions = nil
	}
	i.Title, i.Track.Over = withSubject(p.Title, r.Subject), withSubject(p.Over, r.Subject)
	i.Cause, i.RunID, i.RunAt = r.Cause, r.RunID, r.At.UTC()
	i.Detail, i.Action, i.Evidence = cmp.Or(r.Detail, i.Detail), cmp.Or(r.Action, i.Action), cmp.Or(r.Evidence, i.Evidence)
	i.Fix, i.Track.Condition = cmp.Or(r.Fix, i.Fix, p.Fix), cmp.Or(r.State, i.Track.Condition)
	return i
}

func unacknowledged(i record.Incident) record.Incident {
	i.AcknowledgedAt, i.AcknowledgedUntil = time.Time{}, time.Time{}
	return i
}

// nameFirstState takes the first state that an owner reports for the one that it has told without a name, so that an
// upgrade repeats no alert. Records of schema 5 have the owner in that place.
func nameFirstState(i record.Incident, r Report) record.Incident {
	if unnamed := i.Track.Condition == "" || i.Track.Condition == r.Owner; r.Owner == "" || r.State == "" || !unnamed {
		return i
	}
	i.Track.Owner, i.Track.Condition = r.Owner, r.State
	if len(i.Track.AlertedConditions) > 0 {
		i.Track.AlertedConditions = []string{r.State}
	}
	return i
}

// takeOver returns old as it ends, and i as it goes on from it: what the owner has heard of old counts for i.
func takeOver(old, i record.Incident, now time.Time) (ended, heir record.Incident) {
	if old.Track.NeedsRecoveryNotice {
		i.Track.NeedsRecoveryNotice = true
		i.Track.AlertedConditions = slices.Concat(i.Track.AlertedConditions, old.Track.AlertedConditions)
	}
	old = markGone(old, Report{Action: "reports it as " + i.Code + " from now on"}, now)
	old.Track.NeedsRecoveryNotice, old.Track.ReplacedBy = false, i.Code
	return old, i
}

// markGone returns i after its problem was seen to be gone. One that is still
// suspected then never was an incident.
func markGone(i record.Incident, r Report, now time.Time) record.Incident {
	if i.State == record.IncidentOpen {
		i.State, i.ResolvedAt, i.Action = record.IncidentResolved, now, cmp.Or(r.Action, i.Action)
		i.Track.NoticeAt, i.Track.Remaining, i.Track.Resolution = r.NoticeAt.Round(0), r.Remaining, r.Action
	}
	if r.Retired {
		i.Track.Retired, i.Track.NeedsRecoveryNotice = true, false
	}
	i.Track.DueAt, i.Track.Hidden = time.Time{}, false
	return i
}

// postponeOverdue gives a problem that came due while nothing was checked, as in
// sleep or downtime, the time to be seen gone before it opens an incident.
func postponeOverdue(i record.Incident, now time.Time) record.Incident {
	if due := i.Track.DueAt; !due.IsZero() && !i.Track.Hidden && now.Sub(due) > clearGrace {
		i.Track.DueAt = now.Add(clearGrace)
	}
	return i
}

// nextState returns i as it is at now, and the notice to send. hidden says whether a
// problem that explains it is present.
func nextState(i record.Incident, hidden bool, now time.Time) (record.Incident, notice) {
	switch {
	case !i.Track.DueAt.IsZero():
		return openIfDue(i, hidden, now)
	case i.State == record.IncidentOpen && !i.AcknowledgedUntil.IsZero() && !now.Before(i.AcknowledgedUntil):
		return markAlerted(unacknowledged(i)), reminderNotice
	case i.State == record.IncidentOpen && !slices.Contains(i.Track.AlertedConditions, i.Track.Condition):
		return markAlerted(i), alertNotice
	case i.State == record.IncidentResolved && i.Track.NeedsRecoveryNotice && !now.Before(recoveryDue(i, now)):
		i.Track.NeedsRecoveryNotice = false
		return i, recoveryNotice
	}
	return i, noNotice
}

// openIfDue opens an incident whose delay is over, unless another problem hides it.
func openIfDue(i record.Incident, hidden bool, now time.Time) (record.Incident, notice) {
	latest := now.Add(max(i.Track.Delay, clearGrace))
	switch {
	case hidden:
		i.Track.Hidden = true
		return i, noNotice
	case i.Track.Hidden, i.Track.DueAt.After(latest): // the second: the clock was set back
		i.Track.Hidden, i.Track.DueAt = false, latest
		return i, noNotice
	case now.Before(i.Track.DueAt):
		return i, noNotice
	}

	returned := i.State == record.IncidentResolved
	i.State, i.ResolvedAt, i.Track.DueAt = record.IncidentOpen, time.Time{}, time.Time{}
	if returned {
		i.Recurrences++
	}
	switch {
	case returned && i.Severity != record.SeverityInfo && !i.Track.NeedsRecoveryNotice:
		return markAlerted(i), flappingNotice
	case !slices.Contains(i.Track.AlertedConditions, i.Track.Condition):
		return markAlerted(i), alertNotice
	}
	return i, noNotice
}

func markAlerted(i record.Incident) record.Incident {
	if !slices.Contains(i.Track.AlertedConditions, i.Track.Condition) {
		i.Track.AlertedConditions = append(slices.Clone(i.Track.AlertedConditions), i.Track.Condition)
	}
	i.Track.NeedsRecoveryNotice = i.Severity != record.SeverityInfo
	return i
}

// recoveryDue is when the end of a resolved incident is announced: at once, unless
// it has been flapping or its reporter expects it back, when it must first stay away.
func recoveryDue(i record.Incident, now time.Time) time.Time {
	wasFlapping := i.Recurrences > 0 && i.ResolvedAt.Sub(i.Track.Since) < stableAfter
	switch {
	case i.Track.Remaining != "", i.ResolvedAt.Sub(now) >= stableAfter: // the second: the clock was set far back
	case wasFlapping:
		return i.ResolvedAt.Add(stableAfter)
	case i.Track.NoticeAt.After(now):
		return i.Track.NoticeAt
	}
	return now
}

// nextDue is when time alone will change i. It is zero for never.
func nextDue(i record.Incident, now time.Time) time.Time {
	switch {
	case i.Track.Hidden:
		return time.Time{}
	case i.Present():
		return cmp.Or(i.Track.DueAt, i.AcknowledgedUntil)
	case i.Track.NeedsRecoveryNotice:
		return recoveryDue(i, now)
	}
	return time.Time{}
}

// isHidden reports whether a problem that explains i is present among others.
func isHidden(i record.Incident, others []record.Incident) bool {
	explains := func(other record.Incident) bool {
		return slices.Contains(i.Track.HiddenBy, other.Code) && other.Present()
	}
	return len(i.Track.HiddenBy) > 0 && slices.ContainsFunc(others, explains)
}
