package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/restart"
)

const (
	subjectGateway = restart.SubjectDown
	// A gateway that its manager is bringing back is reported when it is back, so that a
	// crash loop gets its own alert and no other. These are the longest that this waits.
	absentPatience   = 10 * time.Second
	startingPatience = time.Minute
)

type outageKind int

const (
	noOutage outageKind = iota
	gatewayDown
	gatewayHung
	portTaken
)

// outage is one stretch without a gateway. Its first cause names its one incident.
type outage struct {
	kind   outageKind
	since  time.Time
	detail string
	// acted means that clawsup has tried to recover it, and over that it has just ended.
	acted, over bool
}

func (o *outage) begin(kind outageKind, at time.Time, detail string) {
	switch {
	case o.kind == noOutage:
		*o = outage{kind: kind, since: at, detail: detail}
	case kind == portTaken: // which is what the owner must mend
		o.kind, o.detail = kind, detail
	}
}

// forget drops an outage, since the owner has taken over. Its incident stays open until the gateway is back.
func (o *outage) forget() { *o = outage{} }

// worthTelling reports whether the outage has become an incident.
func (w watchState) worthTelling(now time.Time) bool {
	o, lasted := w.outage, now.Sub(w.outage.since)
	return o.kind != noOutage && (o.kind != gatewayDown || o.acted || o.over ||
		lasted >= startingPatience || w.state == record.GatewayDown && lasted >= absentPatience)
}

// account is what the owner is to hear of the present outage.
type account struct {
	action, evidence string
	// told has the problems that have been raised for it, and cleared means that none is open.
	told    []string
	cleared bool
}

// tellOutage raises and resolves the incidents of a gateway that is out of service.
func (w *watch) tellOutage(ctx context.Context, g watched, now time.Time) {
	s, a := w.state, &w.account
	problem := map[outageKind]incident.Problem{gatewayDown: incident.GatewayDown, gatewayHung: incident.GatewayHung, portTaken: incident.PortTaken}[s.outage.kind]
	report := incident.Report{Subject: subjectGateway, Detail: sentence(s.outage.detail), Since: s.outage.since}
	if s.looping && s.outage.kind != portTaken {
		problem, report.Detail = incident.CrashLoop, fmt.Sprintf("It has died %d times in a row, each soon after its start.", loopDeaths)
	}
	if problem.Code != "" && (s.looping || s.worthTelling(now)) && !slices.Contains(a.told, problem.Code) && s.state != record.GatewayStopped {
		if a.told, a.cleared = append(a.told, problem.Code), false; !w.explained(ctx, problem) {
			report.Action, report.Evidence = cmp.Or(a.action, w.idleAction(g)), a.evidence
			if report.Evidence == "" && s.outage.kind != portTaken {
				report.Evidence = lastLines(ctx, g)
			}
			w.report(ctx, problem, true, report)
		}
	}
	if s.outage.over && !s.looping && !a.cleared {
		action := cmp.Or(a.action, "changed nothing; it came back without clawsup")
		if g.Name() == "child" {
			action = cmp.Or(a.action, "started it again")
		}
		if s.state == record.GatewayStopped {
			action = "leaves it stopped, as its owner asked"
		}
		for _, p := range []incident.Problem{incident.GatewayDown, incident.GatewayHung, incident.PortTaken, incident.CrashLoop, incident.RestartFailed} {
			w.report(ctx, p, false, incident.Report{Subject: subjectGateway, Action: action})
		}
		*a = account{cleared: true}
	}
}

// explained reports whether the owner has been told of this outage under another name, as by an earlier daemon.
func (w *watch) explained(ctx context.Context, p incident.Problem) bool {
	same := []string{incident.RestartFailed.Code, incident.CrashLoop.Code}
	if p.Code == incident.GatewayDown.Code || p.Code == incident.GatewayHung.Code {
		same = append(same, incident.GatewayDown.Code, incident.GatewayHung.Code, incident.PortTaken.Code)
	}
	return p.Code != incident.PortTaken.Code && slices.ContainsFunc(w.open(ctx), func(i record.Incident) bool {
		return i.Subject == subjectGateway && slices.Contains(same, i.Code)
	})
}

func (w *watch) idleAction(g watched) string {
	switch s := w.state; {
	case s.outage.kind == portTaken:
		return "leaves that program alone, and starts the gateway when the port is free"
	case g.Name() == "rpc":
		return "cannot start a gateway that is run by hand; `openclaw gateway install` makes it a service"
	case g.Name() == "child":
		return "starts it again, ever more slowly if it keeps dying"
	case s.looping:
		return "keeps trying, ever more slowly"
	}
	return "leaves the restart to " + g.Name() + ", and steps in if that gives up"
}

// noteRecovery takes a finished recovery into the account, and into the open incident.
func (w *watch) noteRecovery(ctx context.Context, r record.Restart) {
	a := &w.account
	switch r.Outcome {
	case record.RestartCompleted:
		a.action = cmp.Or(map[bool]string{true: "killed it and started another"}[r.Recovery.Hung.PID != 0], "started it again")
	case record.RestartRolledBack:
		a.action = "rolled its config back.\n" + restart.Details(r)
	default:
		a.action = "could not bring it back, and keeps trying slowly.\n" + restart.Details(r)
		for _, i := range w.open(ctx) {
			for _, p := range []incident.Problem{incident.GatewayDown, incident.GatewayHung, incident.CrashLoop} {
				if i.Code == p.Code && i.Subject == subjectGateway {
					w.report(ctx, p, true, incident.Report{Subject: subjectGateway, Action: a.action})
				}
			}
		}
	}
}

func lastLines(ctx context.Context, g watched) string {
	const count = 12
	lines := g.LastLines(ctx, time.Time{}, count)
	if len(lines) == 0 {
		return ""
	}
	text := "The gateway's last lines:"
	for _, line := range lines {
		text += "\n  " + prose.Cut(line, 300)
	}
	return text
}

func sentence(text string) string {
	if text == "" {
		return ""
	}
	return strings.ToUpper(text[:1]) + text[1:] + "."
}
