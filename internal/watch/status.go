package watch

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/gateway"
	"github.com/clawsup/clawsup/internal/record"
)

// assessment is the state machine's latest result, for the status and for the loops that check a serving gateway.
type assessment struct {
	state  record.GatewayState
	detail string
	since  time.Time
	seen   record.Observation
	// servedAt is when the present process began to serve. It is zero while none does, or a restart has it.
	servedAt time.Time
}

func (a assessment) equal(b assessment) bool {
	x, y := a.seen, b.seen
	return a.state == b.state && a.detail == b.detail && a.since.Equal(b.since) && a.servedAt.Equal(b.servedAt) &&
		x.Service == y.Service && x.Listener == y.Listener && x.Socket == y.Socket &&
		x.Health.Answer == y.Health.Answer && x.Health.Detail == y.Health.Detail
}

// assess publishes what w has concluded. findErr is why a gateway that should be there was not found.
func (m *Monitor) assess(w *watcher, findErr error) {
	a := assessment{state: w.machine.state, detail: w.machine.detail, since: w.machine.since, seen: w.last.Observation}
	a.seen.Health.Uptime = 0 // it would soon be out of date
	if w.last.Health.Answer.Serving() && w.last.ForeignListener == "" && !w.last.restarting {
		a.servedAt = w.machine.process.servedAt
	}
	if findErr != nil {
		a.state, a.detail = record.GatewayDown, m.Gateways.Mask(findErr.Error())
	}
	if !a.equal(m.assessment.Get()) {
		m.assessment.Set(a)
	}
	m.updateStatus()
}

func (m *Monitor) updateStatus() {
	m.mu.Lock()
	defer m.mu.Unlock()
	a, self := m.assessment.Get(), m.selfReport
	if !self.servedAt.Equal(a.servedAt) {
		self = selfReport{}
	}
	status, agent := a.status(m.Gateways, m.Config.Get(), self, m.abilities)
	if impaired := status.State != a.state && status.State == record.GatewayDegraded; impaired != m.impaired {
		m.impaired = impaired
		m.Wake() // which adds it to the timeline
	}
	if was := m.Status.Get(); was.State == status.State {
		status.Since = latest(status.Since, was.Since)
	} else if was.State != "" && !status.Since.After(was.Since) {
		status.Since = time.Now()
	}
	m.Agent.Set(agent)
	if !reflect.DeepEqual(status, m.Status.Get()) {
		m.Status.Set(status)
	}
}

// status makes a gateway whose agent does not work degraded.
func (a assessment) status(
	gateways *gateway.Finder, cfg *config.Config, self selfReport, able abilities,
) (record.GatewayStatus, record.AgentStatus) {
	status := a.gatewayStatus(gateways, cfg, self)
	switch {
	case !status.ShowsAgent():
		return status, record.UnknownAgent("only an OpenClaw gateway tells of its agent")
	case a.servedAt.IsZero():
		return status, record.UnknownAgent("the gateway is not serving")
	}
	agent := able.agentStatus(self, a.seen.Health)
	agent.Hears.Detail = gateways.Mask(agent.Hears.Detail)
	var verbs []string
	for _, ability := range agent.Failing() {
		verbs = append(verbs, ability.Verb)
	}
	switch {
	case status.State != record.GatewayHealthy:
	case able.stateDamaged:
		status.State, status.Detail = record.GatewayDegraded, "its state database is damaged"
	case verbs != nil:
		status.State, status.Detail = record.GatewayDegraded, "the agent cannot "+english.OxfordWordSeries(verbs, "or")
	}
	return status, agent
}

func (a assessment) gatewayStatus(gateways *gateway.Finder, cfg *config.Config, self selfReport) record.GatewayStatus {
	status := record.GatewayStatus{Kind: string(cfg.Gateway.Kind)}
	if cfg.Gateway.Kind == config.KindNone {
		return status
	}
	s, answer := a.seen, a.seen.Health.Answer
	status.State, status.Since, status.Detail = a.state, a.since, gateways.Mask(a.detail)
	status.Version, status.Channels = cmp.Or(self.version, s.Health.Version), self.channels
	status.PID = gateway.PID(s)
	if s.ForeignListener == "" {
		status.Ready = answer.Serving()
		status.Up = status.Ready || answer == record.AnswerStarting || answer == record.AnswerDraining || answer == record.AnswerUnready
	}
	if status.State == record.GatewayHealthy && len(self.overdue) > 0 {
		status.State, status.Detail = record.GatewayDegraded, "not connected: "+strings.Join(self.overdue, ", ")
	}
	if g, _ := gateways.Last(); g != nil {
		g.Describe(&status)
	}
	return status
}

// StatusNow judges the gateway and its agent by a single observation, for when no Monitor has.
// faults is what a Monitor last stored.
func StatusNow(
	ctx context.Context, gateways *gateway.Finder, cfg *config.Config, faults record.AgentFaults, daemonRuns bool,
) (record.GatewayStatus, record.AgentStatus) {
	g, err := gateways.Last()
	if g == nil {
		return assessment{state: record.GatewayDown, detail: fmt.Sprint(err)}.status(gateways, cfg, selfReport{}, abilities{})
	}
	o := observation{Observation: record.Observation{Health: g.Probe(ctx)}, at: time.Now()}
	o.inspect(ctx, g, cfg.Gateway.Kind)
	m, _ := machine{}.next(o, limits{cfg.Gateway, cfg.Watch})
	a := assessment{state: m.state, detail: m.detail, seen: o.Observation}
	if g.ManagedBy(config.ManagerChild) && o.Service.PID == 0 && !daemonRuns {
		a.state, a.detail = record.GatewayDown, "it is a child of the daemon"
	}
	if !o.Health.Answer.Serving() || o.ForeignListener != "" {
		return a.status(gateways, cfg, selfReport{}, abilities{})
	}
	a.servedAt = o.at
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	self, _ := askSelfReport(ctx, g) // the status is shown without
	self.markOverdue(o.Health.Uptime > channelGraceProbes*cfg.Gateway.ProbeInterval.Duration)
	var able abilities
	_ = pollAgent(ctx, g, a, func(ctx context.Context, p poll) error { // what cannot be read is unknown
		evidence := agentEvidence{AgentFaults: faults}
		evidence.read(ctx, p, cfg.Watch.StuckAfter.Duration)
		able = evidence.judge(time.Now())
		return nil
	})
	return a.status(gateways, cfg, self, able)
}
