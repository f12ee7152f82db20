package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	// checkupProbes is the most probes between two checkups, and checkupEvery the least time.
	checkupProbes = 6
	checkupEvery  = time.Second
	// channelGrace is how long a new gateway's channels get to connect before they count as down.
	channelGrace = 3
)

// checkup finds what is wrong with a gateway that answers its probes, and puts the gateway's status together.
type checkup struct {
	*daemon
	verdict *latest[verdict]

	mu sync.Mutex // guards the rest, and keeps announcements in order
	// said is what the gateway said of itself, and saidOf the generation that said it.
	said   selfReport
	saidOf time.Time
}

type selfReport struct {
	version  string
	channels []record.ChannelState
	// down names the channels that should have connected by now.
	down []string
}

func (c *checkup) run(ctx context.Context, h *heartbeat) error {
	var refound time.Time
	for {
		v, changed := c.verdict.watch()
		cfg := c.config.get().Gateway
		if !v.servedAt.IsZero() {
			if time.Since(refound) >= resightEvery/2 { // an update changes what is installed
				c.refreshGateway(ctx)
				refound = time.Now()
			}
			if g := c.gateway.get().Gateway; g != nil && cfg.Kind == config.KindOpenClaw {
				c.check(ctx, g, v)
			}
		}
		wait := max(checkupProbes*cfg.ProbeInterval.Duration, checkupEvery)
		if time.Since(v.servedAt) < wait || c.hasDownChannel() {
			wait = max(cfg.ProbeInterval.Duration, checkupEvery/2)
		}
		if !h.rest(ctx, wait, changed) {
			return nil
		}
	}
}

func (c *checkup) hasDownChannel() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.said.down) > 0
}

func (c *checkup) check(ctx context.Context, g *Gateway, v verdict) {
	said, err := ask(ctx, g)
	if err == nil || errors.Is(err, openclaw.ErrAuth) {
		report := incident.Report{Subject: subjectGateway}
		if err != nil {
			report.Detail = err.Error()
		}
		c.reportUnlessPaused(ctx, incident.GatewayAuth, err != nil, report)
	}
	if err != nil && !errors.Is(err, openclaw.ErrAuth) {
		return
	}
	for _, channel := range said.channels {
		if !channel.Connected && time.Since(v.servedAt) > channelGrace*g.Config.ProbeInterval.Duration {
			said.down = append(said.down, channel.Name)
		}
	}
	c.mu.Lock()
	c.said, c.saidOf = said, v.servedAt
	c.mu.Unlock()
	c.announce()

	c.tellChannels(ctx, said, v.sighting.Health)
	if installed := g.Install.Version; said.version != "" && installed != "" {
		c.reportUnlessPaused(ctx, incident.VersionMismatch, said.version != installed, incident.Report{
			Subject: subjectGateway, Detail: fmt.Sprintf("%s is running, and %s is installed.", said.version, installed),
		})
	}
}

func ask(ctx context.Context, g *Gateway) (said selfReport, err error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	client, err := g.Dial(ctx)
	if err != nil {
		return said, err
	}
	defer client.Close()
	said.version = client.Version()
	said.channels, err = client.Channels(ctx)
	return said, err
}

// tellChannels keeps one incident for each channel that is down.
func (c *checkup) tellChannels(ctx context.Context, said selfReport, health record.Health) {
	down := map[string]string{}
	for _, name := range health.Failing {
		down[name] = health.Detail
	}
	for _, channel := range said.channels {
		if !channel.Connected {
			down[channel.Name] = cmp.Or(channel.Detail, "it is not connected")
		}
	}
	unsettled, _ := c.store.UnsettledIncidents(ctx) // those of a channel that is no longer configured can wait
	subjects := slices.Clone(health.Failing)
	for _, i := range unsettled {
		if i.Code == incident.ChannelDown.Code {
			subjects = append(subjects, i.Subject)
		}
	}
	for _, channel := range said.channels {
		subjects = append(subjects, channel.Name)
	}
	problem := incident.ChannelDown
	problem.After = min(problem.After, 2*checkupProbes*c.config.get().Gateway.ProbeInterval.Duration)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(subjects))) {
		detail, present := down[name]
		report := incident.Report{Subject: name, Detail: detail, Action: "does not restart the gateway for this"}
		c.reportUnlessPaused(ctx, problem, present, report)
	}
}

// announce sets the daemon's view of the gateway, if that has changed.
func (c *checkup) announce() {
	c.mu.Lock()
	defer c.mu.Unlock()
	v, said := c.verdict.get(), c.said
	if !c.saidOf.Equal(v.servedAt) {
		said = selfReport{}
	}
	if status := c.describe(v, said); !reflect.DeepEqual(status, c.seen.get()) {
		c.seen.set(status)
	}
}

func (d *daemon) describe(v verdict, said selfReport) record.GatewayStatus {
	status := record.GatewayStatus{Kind: string(d.config.get().Gateway.Kind)}
	if status.Kind == string(config.KindNone) {
		return status
	}
	s, answer := v.sighting, v.sighting.Health.Answer
	status.State, status.Since, status.Detail = v.state, v.since, d.mask(v.detail)
	status.Version, status.Channels = cmp.Or(said.version, s.Health.Version), said.channels
	if status.PID = s.Service.PID; s.Stranger == "" {
		status.PID = cmp.Or(s.Listener.PID, status.PID)
		status.Ready = answer.Serving()
		status.Up = status.Ready || answer == record.AnswerStarting || answer == record.AnswerDraining || answer == record.AnswerUnready
	}
	if status.State == record.GatewayHealthy && len(said.down) > 0 {
		status.State, status.Detail = record.GatewayDegraded, "not connected: "+strings.Join(said.down, ", ")
	}
	if g := d.gateway.get().Gateway; g != nil {
		g.describe(&status)
	}
	return status
}

func (c *checkup) reportGateway(ctx context.Context, status *record.Status) error {
	pause, err := c.store.Pause(ctx)
	if pause.Covers(status.Time) {
		status.Pause = pause
	}
	if status.Gateway = c.seen.get(); status.Gateway.Kind == "" {
		status.Gateway = c.glimpse(ctx)
	}
	if status.Pause != nil && status.Gateway.State != "" && status.Gateway.State != record.GatewayPaused {
		status.Gateway.State, status.Gateway.Since, status.Gateway.Detail = record.GatewayPaused, pause.Since, ""
	}
	return err
}

// glimpse judges the gateway by one look, when no watch has.
func (c *checkup) glimpse(ctx context.Context) record.GatewayStatus {
	found := c.gateway.get()
	if found.Gateway == nil {
		return c.describe(verdict{state: record.GatewayDown, detail: fmt.Sprint(found.err)}, selfReport{})
	}
	w := c.newWatch()
	l, lim := w.look(ctx, guarded{Gateway: found.Gateway}, time.Now(), true), w.limits()
	l.paused = false
	state, _ := watchState{}.next(l, lim)
	v, said := verdict{state: state.state, detail: state.detail, sighting: l.Sighting}, selfReport{}
	if found.Name() == string(config.ManagerChild) && l.Service.PID == 0 && c.Foreground {
		v.state, v.detail = record.GatewayDown, "it is a child of the daemon"
	}
	if l.Health.Answer.Serving() {
		said, _ = ask(ctx, found.Gateway) // the status is shown without
	}
	return c.describe(v, said)
}
