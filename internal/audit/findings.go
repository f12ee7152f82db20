package audit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/jobs"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// The codes of the findings that only the audit has.
const (
	codeAwaitingApproval = "awaiting_approval"
	codeRolledBack       = "rolled_back"
	codeUnreadable       = "unreadable"
)

type findingKey struct{ code, subject string }

func (f Finding) key() findingKey { return findingKey{f.Code, f.Subject} }

// findingList collects findings, and leaves out what an open incident reports already.
type findingList struct {
	list []Finding
	keys map[findingKey]bool
	open []record.Incident
}

// findings says what needs the owner, gravest first.
func findings(r Report, problems []jobProblems, status record.Status) []Finding {
	n := findingList{list: []Finding{}, keys: map[findingKey]bool{}}
	for _, i := range r.Incidents {
		if i.State == record.IncidentOpen && i.Severity != record.SeverityInfo {
			n.open = append(n.open, i)
			if i.Acknowledged() { // it needs the owner no more, whoever else finds it
				n.keys[findingKey{i.Code, i.Subject}] = true
				continue
			}
			message := strings.TrimSpace(prose.FullStop(i.Title) + " " + prose.Sentence(i.Detail))
			n.add(Finding{Code: i.Code, Severity: i.Severity, Subject: i.Subject, Message: message, Fix: i.Fix, Origin: OriginIncident})
		}
	}
	fromIncidents := maps.Clone(n.keys)
	// With a daemon the watch decides this, after a delay that spares a restart.
	away := status.Gateway.State == record.GatewayDown || status.Gateway.State == record.GatewayHung
	if away && !status.Daemon.Running && !n.anyOpen(incident.GatewayAway...) {
		n.addProblem(incident.GatewayDown, "gateway", cmp.Or(status.Gateway.Detail, incident.GatewayDown.Title), "")
	}
	for _, t := range problems {
		n.addJob(t, r)
	}
	n.addRestarts(r.Restarts)
	if len(status.Warnings) > 0 {
		n.add(Finding{Code: codeUnreadable, Severity: record.SeverityWarning, Subject: "status", Origin: OriginAudit,
			Message: "This checkpoint may be incomplete: " + strings.Join(status.Warnings, "; "), Fix: "Run `clawsup status`."})
	}
	for _, d := range r.Doctor {
		f := Finding{Code: d.Code, Severity: d.Severity, Subject: d.Subject, Message: d.Message, Fix: d.Fix, Origin: OriginDoctor}
		if f.Severity != record.SeverityInfo && !fromIncidents[f.key()] {
			n.list = append(n.list, f)
		}
	}
	slices.SortStableFunc(n.list, func(a, b Finding) int { return cmp.Compare(weight(b.Severity), weight(a.Severity)) })
	return n.list
}

func (n *findingList) add(f Finding) {
	if !n.keys[f.key()] {
		n.keys[f.key()], n.list = true, append(n.list, f)
	}
}

func (n *findingList) addProblem(p incident.Problem, subject, message, fix string) {
	n.add(Finding{Code: p.Code, Severity: p.Severity, Subject: subject, Message: message, Fix: cmp.Or(fix, p.Fix), Origin: OriginAudit})
}

func (n *findingList) anyOpen(codes ...string) bool {
	return slices.ContainsFunc(n.open, func(i record.Incident) bool { return slices.Contains(codes, i.Code) })
}

func (n *findingList) addJob(t jobProblems, r Report) {
	isItsError := func(i record.Incident) bool { return i.Subject == t.name && i.Severity == record.SeverityError }
	if run := t.bad; run != nil && !slices.ContainsFunc(n.open, isItsError) {
		n.addProblem(t.problem, t.name, fmt.Sprintf("%s at %s: %s", jobs.Outcome(*run), r.formatTime(run.StartedAt), run.Detail), run.Fix)
	}
	// A channel that fails is one finding, however many jobs it holds up.
	explainedBy := append([]string{incident.NotificationMissing.Code, incident.ChannelDown.Code}, incident.GatewayAway...)
	if run := t.undelivered; run != nil && !n.anyOpen(explainedBy...) {
		message := "The message of the run at " + r.formatTime(run.StartedAt) + " has not been delivered"
		n.addProblem(incident.NotificationMissing, t.name, message, "")
	}
}

// addRestarts takes them newest first. One that went wrong matters until a later one has completed.
func (n *findingList) addRestarts(restarts []Restart) {
	mended := false
	for _, s := range restarts {
		f := Finding{Severity: record.SeverityWarning, Subject: s.ID, Origin: OriginAudit, Fix: "Run `clawsup restarts " + s.ID + "`."}
		switch {
		case s.State == record.RestartAwaitingApproval:
			f.Code, f.Message = codeAwaitingApproval, "A restart waits for your approval: "+s.Task
			f.Fix = "Run `clawsup approve " + s.ID + "`, or `clawsup cancel " + s.ID + "`."
			n.add(f)
		case s.State == record.RestartCompleted:
			mended = true
		case s.State == record.RestartRolledBack && !mended && !n.anyOpen(incident.ConfigInvalid.Code):
			f.Code, f.Message, mended = codeRolledBack, "A restart was rolled back, so its change is not in place: "+s.Reason, true
			n.add(f)
		}
	}
}

// problemOf narrows incident.ProblemOf to the runs that an audit reports. It leaves out skipped slots, and those runs of the
// gateway's that were judged: each has had its incident when it was recorded, unless it is from before clawsup's time.
func problemOf(r record.Run, configured bool) (incident.Problem, bool) {
	problem, bad := incident.ProblemOf(r, configured)
	if problem.Code == incident.RunFailed.Code && r.Cause == record.CauseCrash { // as a job's own pattern may call it
		problem = incident.BoundaryFail
	}
	alreadyReported := r.Source == record.SourceGateway && r.Verdict != record.VerdictUnknown
	return problem, bad && !alreadyReported && r.Verdict != record.VerdictSkipped && r.Cause != record.CauseCancelled
}

func deliveryOverdue(r record.Run, now time.Time) bool {
	return r.Source == record.SourceClawsup &&
		(r.Delivery == record.DeliveryFailed || r.Delivery == record.DeliveryPending && now.Sub(r.EndedAt()) > jobs.SlowDelivery)
}
