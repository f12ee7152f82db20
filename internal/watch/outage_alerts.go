package watch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/restart"
)

// outageAlerts is what the owner has heard, and is to hear, of the present outage.
type outageAlerts struct {
	action, evidence string
	// recoveryFailed means that action tells of a failure, and so is not what has ended the outage.
	recoveryFailed bool
	// raised is the code that it was last reported under, and resolved means that no incident is open.
	raised   string
	resolved bool
}

// outageProblems are the names that one outage can go by. Each replaces the one before.
func outageProblems() []incident.Problem {
	return []incident.Problem{incident.GatewayDown, incident.GatewayHung, incident.PortTaken, incident.CrashLoop}
}

// reportOutage raises the incident of a gateway that is out of service. Each cause gives one alert.
func (w *watcher) reportOutage(ctx context.Context, g target, now time.Time) {
	m, alerts := w.machine, &w.alerts
	problem, report := m.outageProblem()
	due := m.crashLoop || m.outageIsIncident(now)
	if problem.Code == "" || !due || m.state == record.GatewayStopped || alerts.raised == problem.Code {
		return
	}
	alerts.resolved = false
	if w.alreadyReported(ctx, problem) {
		return
	}
	if m.outage.kind == portTaken { // no recovery helps with that
		alerts.action, alerts.evidence = "", ""
	}
	alerts.raised = problem.Code
	report.Subject, report.Since, report.Evidence = subjectGateway, m.outage.since, alerts.evidence
	for _, p := range outageProblems() {
		report.Replaces = append(report.Replaces, p.Code)
	}
	report.Action = cmp.Or(alerts.action, m.passiveAction(config.Manager(g.Name())))
	if m.onProbation() {
		report.Action += "; you will hear again once the gateway has stayed up for " + prose.Duration(m.probation(w.limits()))
	}
	if report.Evidence == "" && m.outage.kind != portTaken {
		report.Evidence = lastLines(ctx, g)
	}
	w.Incidents.Set(ctx, problem, true, report)
}

// outageProblem returns the zero problem when there is no outage. A crash and a crash loop have one cause, and so one state.
func (m machine) outageProblem() (problem incident.Problem, report incident.Report) {
	report.Detail = prose.Sentence(m.outage.detail)
	switch {
	case m.outage.kind == portTaken:
		problem, report.State = incident.PortTaken, "port taken"
	case m.crashLoop:
		problem = incident.CrashLoop
		report.Detail = fmt.Sprintf("It has died %d times in a row, each soon after its start.", crashLoopLength)
	case m.outage.kind == gatewayDown:
		problem = incident.GatewayDown
	case m.outage.kind == gatewayHung:
		problem, report.State = incident.GatewayHung, "hung"
	}
	return problem, report
}

// resolveOutage resolves the incidents of an outage that has ended, once the channels that the gateway's breaker held are back.
func (w *watcher) resolveOutage(ctx context.Context, g target) {
	m := w.machine
	if !m.outage.over || m.crashLoop || w.alerts.resolved || m.serving() && len(w.breaker.awaited) > 0 {
		return
	}
	report := incident.Report{Subject: subjectGateway, Action: "leaves it stopped, as its owner asked", Retired: true}
	if m.state != record.GatewayStopped {
		report = incident.Report{Subject: subjectGateway, Action: w.actionTaken(config.Manager(g.Name())), Remaining: w.breaker.remaining()}
	}
	if m.onProbation() {
		report.NoticeAt = m.process.servedAt.Add(m.probation(w.limits()))
	}
	for _, p := range append(outageProblems(), incident.RestartFailed) {
		w.Incidents.Set(ctx, p, false, report)
	}
	w.alerts = outageAlerts{resolved: true}
}

// actionTaken says what clawsup has done about an outage that is over.
func (w *watcher) actionTaken(manager config.Manager) string {
	action := w.alerts.action
	if w.alerts.recoveryFailed {
		action = ""
	}
	if manager == config.ManagerChild {
		action = cmp.Or(action, "started it again")
	}
	if w.breaker.lifted {
		action = strings.TrimSuffix("started the chat channels that the gateway kept off after its crashes, and "+action, ", and ")
	}
	return cmp.Or(action, "changed nothing; the gateway came back by itself")
}

// alreadyReported reports whether an open incident, such as a restart's or an earlier daemon's, already has this cause.
func (w *watcher) alreadyReported(ctx context.Context, p incident.Problem) bool {
	same := []incident.Problem{p}
	if p.Code != incident.PortTaken.Code {
		same = append(same, incident.RestartFailed)
	}
	if p.Code == incident.GatewayDown.Code && !w.machine.outage.keepsDying() {
		same = append(same, incident.GatewayHung, incident.PortTaken)
	}
	return len(w.openAmong(ctx, same...)) > 0
}

// openAmong returns those of the problems that the gateway has an open incident for.
func (w *watcher) openAmong(ctx context.Context, problems ...incident.Problem) []incident.Problem {
	open, _ := w.Incidents.OpenIncidents(ctx) // then a second alert is the lesser harm
	return slices.DeleteFunc(problems, func(p incident.Problem) bool {
		return !slices.ContainsFunc(open, func(i record.Incident) bool { return i.Subject == subjectGateway && i.Code == p.Code })
	})
}

// passiveAction says what clawsup does about an outage in which it has made no recovery.
func (m machine) passiveAction(manager config.Manager) string {
	switch {
	case m.outage.kind == portTaken:
		return "leaves that program alone, and starts the gateway when the port is free"
	case manager == config.ManagerRPC:
		return "cannot start a gateway that is run by hand; `openclaw gateway install` makes it a service"
	case manager == config.ManagerChild:
		return "starts it again, ever more slowly if it keeps dying"
	case m.crashLoop:
		return "keeps trying, ever more slowly"
	}
	return "leaves the restart to " + string(manager) + ", and steps in if that gives up"
}

// noteRecovery remembers how a recovery ended. One that failed is also added to the open incident.
func (w *watcher) noteRecovery(ctx context.Context, r record.Restart) {
	w.alerts.recoveryFailed = r.Outcome != record.RestartCompleted && r.Outcome != record.RestartRolledBack
	switch {
	case r.Outcome == record.RestartCompleted && r.Recovery.Hung.PID != 0:
		w.alerts.action = "killed it and started another"
	case r.Outcome == record.RestartCompleted:
		w.alerts.action = "started it again"
	case r.Outcome == record.RestartRolledBack:
		w.alerts.action = "rolled its config back.\n" + restart.Details(r)
	default:
		w.alerts.action = "could not bring it back, and keeps trying slowly.\n" + restart.Summary(r)
		w.alerts.evidence = cmp.Or(restart.ErrorLines(r), w.alerts.evidence)
		for _, p := range w.openAmong(ctx, incident.GatewayDown, incident.GatewayHung, incident.CrashLoop) {
			report := incident.Report{Subject: subjectGateway, Action: w.alerts.action, Evidence: restart.ErrorLines(r)}
			w.Incidents.Set(ctx, p, true, report)
		}
	}
}

func lastLines(ctx context.Context, g target) string {
	const count = 12
	lines := g.LastLines(ctx, time.Time{}, count)
	if len(lines) == 0 {
		return ""
	}
	text := "The gateway's last lines:"
	for _, line := range lines {
		text += "\n  " + prose.Truncate(line, 300)
	}
	return text
}
