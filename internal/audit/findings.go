package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/jobs"
	"github.com/clawsup/clawsup/internal/record"
)

// slowDelivery is how long a message may wait before it needs the owner.
const slowDelivery = 15 * time.Minute

// The codes of the findings that only the audit has.
const (
	codeAwaitingApproval = "awaiting_approval"
	codeRolledBack       = "rolled_back"
	codeUnreadable       = "unreadable"
)

type findingKey struct{ code, subject string }

func (f Finding) key() findingKey { return findingKey{f.Code, f.Subject} }

// needs collects findings, and leaves out what an open incident has said already.
type needs struct {
	list   []Finding
	keys   map[findingKey]bool
	open   map[findingKey]bool // the open incidents
	codes  map[string]bool     // their codes
	errors map[string]bool     // their subjects, where they are errors
}

// findings says what needs the owner, gravest first.
func findings(r Report, troubles []jobTrouble, status record.Status) []Finding {
	n := needs{
		list: []Finding{}, keys: map[findingKey]bool{},
		open: map[findingKey]bool{}, codes: map[string]bool{}, errors: map[string]bool{},
	}
	for _, i := range r.Incidents {
		if i.State == record.IncidentOpen && i.Severity != record.SeverityInfo {
			n.open[findingKey{i.Code, i.Subject}] = true
			n.codes[i.Code], n.errors[i.Subject] = true, n.errors[i.Subject] || i.Severity == record.SeverityError
			n.add(Finding{Code: i.Code, Severity: i.Severity, Subject: i.Subject, Message: cmp.Or(i.Detail, i.Title), Fix: i.Fix, Origin: OriginIncident})
		}
	}
	// With a daemon the watch decides this, after a delay that spares a restart.
	if g := status.Gateway; !status.Daemon.Running && (g.State == record.GatewayDown || g.State == record.GatewayHung) && !n.anyOpen(incident.GatewayAway...) {
		n.problem(incident.GatewayDown, "gateway", cmp.Or(g.Detail, incident.GatewayDown.Title), "")
	}
	for _, t := range troubles {
		n.job(t, r)
	}
	n.restarts(r.Restarts)
	if len(status.Warnings) > 0 {
		n.add(Finding{Code: codeUnreadable, Severity: record.SeverityWarning, Subject: "status", Origin: OriginAudit,
			Message: "This checkpoint may be incomplete: " + strings.Join(status.Warnings, "; "), Fix: "Run `clawsup status`."})
	}
	for _, d := range r.Doctor {
		if d.Severity != record.SeverityInfo && !n.open[findingKey{d.Code, d.Subject}] {
			n.list = append(n.list, Finding{Code: d.Code, Severity: d.Severity, Subject: d.Subject, Message: d.Message, Fix: d.Fix, Origin: OriginDoctor})
		}
	}
	slices.SortStableFunc(n.list, func(a, b Finding) int { return cmp.Compare(weight(b.Severity), weight(a.Severity)) })
	return n.list
}

func (n *needs) add(f Finding) {
	if !n.keys[f.key()] {
		n.keys[f.key()], n.list = true, append(n.list, f)
	}
}

func (n *needs) problem(p incident.Problem, subject, message, fix string) {
	n.add(Finding{Code: p.Code, Severity: p.Severity, Subject: subject, Message: message, Fix: cmp.Or(fix, p.Fix), Origin: OriginAudit})
}

func (n *needs) anyOpen(codes ...string) bool {
	return slices.ContainsFunc(codes, func(code string) bool { return n.codes[code] })
}

func (n *needs) job(t jobTrouble, r Report) {
	if run := t.bad; run != nil && !n.errors[t.name] {
		n.problem(t.problem, t.name, fmt.Sprintf("%s at %s: %s", jobs.Outcome(*run), r.clock(run.StartedAt), run.Detail), run.Fix)
	}
	// A channel that fails is one finding, however many jobs it holds up.
	if run := t.undelivered; run != nil && !n.anyOpen(incident.NotificationMissing.Code, incident.ChannelDown.Code) && !n.anyOpen(incident.GatewayAway...) {
		n.problem(incident.NotificationMissing, t.name, fmt.Sprintf("The message of the run at %s has not been delivered", r.clock(run.StartedAt)), "")
	}
}

// restarts takes them newest first. One that went wrong matters until a later one has completed.
func (n *needs) restarts(restarts []Restart) {
	mended := false
	for _, s := range restarts {
		f := Finding{Severity: record.SeverityWarning, Subject: s.ID, Origin: OriginAudit, Fix: "Run `clawsup restarts " + s.ID + "`."}
		switch {
		case s.State == record.RestartAwaitingApproval:
			f.Code, f.Message, f.Fix = codeAwaitingApproval, "A restart waits for your approval: "+s.Task, "Run `clawsup approve "+s.ID+"`, or `clawsup cancel "+s.ID+"`."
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

func overdue(r record.Run, now time.Time) bool {
	return r.Source == record.SourceClawsup &&
		(r.Delivery == record.DeliveryFailed || r.Delivery == record.DeliveryPending && now.Sub(r.EndedAt()) > slowDelivery)
}
