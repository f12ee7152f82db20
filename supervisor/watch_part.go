package supervisor

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
)

// refindEvery is the least time between two searches for a gateway that does not serve.
const refindEvery = 5 * time.Second

// verdict is the watch's latest word, for the loops that look further into a gateway that serves.
type verdict struct {
	state    record.GatewayState
	detail   string
	since    time.Time
	sighting record.Sighting
	// servedAt is when the present generation began to serve. It is zero while none does, or a restart has it.
	servedAt time.Time
}

func (d *daemon) watchPart() part {
	c := &checkup{daemon: d, verdict: newLatest(verdict{})}
	return part{
		loops:  []loop{{"child", d.runChild}, {"watch", c.watch}, {"checkup", c.run}, {"edit", c.vetEdits}, {"dead-man", d.pingDeadman}},
		report: c.reportGateway,
	}
}

func (d *daemon) nudgeWatch() {
	select {
	case d.nudge <- struct{}{}:
	default:
	}
}

func (d *daemon) newWatch() *watch {
	return &watch{store: d.store, restarts: d.restarts, config: d.config.get, report: d.report, fault: d.fault,
		open: func(ctx context.Context) []record.Incident {
			open, _ := d.reporter.Open(ctx) // then a second alert is the lesser harm
			return open
		}}
}

// watch is the watch's loop.
func (c *checkup) watch(ctx context.Context, h *heartbeat) error {
	w := c.newWatch()
	w.begin(ctx)
	shift := beginShift(ctx, w, filepath.Join(c.Home.Runtime(), "watching"))
	defer shift.end(ctx)
	exits := exitWaiter{wake: c.nudgeWatch}
	defer exits.stop()
	var found time.Time
	var was *Gateway
	for due, nudged := time.Now(), true; ; {
		began := time.Now()
		h.allow(w.limits().ProbeInterval.Duration + 2*w.limits().ProbeTimeout.Duration) // the wait, and a probe that is repeated
		if (!w.state.serving() || w.state.failures > 0) && !w.last.restarting && began.Sub(found) >= refindEvery {
			c.refreshGateway(ctx)
			found, due = time.Now(), due.Add(time.Since(began))
		}
		g := c.gateway.get()
		lost := g.Gateway == nil && !errors.Is(g.err, ErrNoGateway)
		if found.After(began) || (g.Gateway == nil) != (was == nil) {
			c.reportLost(ctx, lost, g.err)
		}
		if g.Gateway == nil {
			w.state, w.last = watchState{recoveries: w.state.recoveries}, look{}
		} else {
			before := w.state
			w.step(ctx, guarded{Gateway: g.Gateway}, due, nudged || g.Gateway != was)
			if !w.state.servesOn(before, w.last) {
				c.withdrawSuspicions(ctx)
			}
			c.tellStopped(ctx, w.state.state)
		}
		was = g.Gateway
		shift.sign()
		exits.follow(ctx, w.last.main)
		c.publish(w, g)

		if due = began.Add(w.pace()); w.state.serving() && w.state.failures == 0 {
			due = began.Add(onTheSecond(began, w.pace()))
		}
		if now := time.Now(); due.Before(now) {
			due = now
		}
		if nudged = c.awaitLook(ctx, w, due); ctx.Err() != nil {
			return nil
		}
		if nudged {
			due = time.Now()
		}
	}
}

// awaitLook waits until due, and reports whether news cut that short.
func (c *checkup) awaitLook(ctx context.Context, w *watch, due time.Time) bool {
	timer := time.NewTimer(time.Until(due))
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return false
		case <-timer.C:
			return false
		case <-c.nudge:
			return true
		case <-w.changed:
			if w.paused(ctx, time.Now()) != w.last.paused && w.state.state != "" {
				return true
			}
		}
	}
}

func (c *checkup) publish(w *watch, g located) {
	s := w.state
	v := verdict{state: s.state, detail: s.detail, since: s.since, sighting: w.last.Sighting}
	v.sighting.Health.Uptime = 0 // so that it compares equal from one look to the next
	if w.last.Health.Answer.Serving() && w.last.Stranger == "" && !w.last.restarting {
		v.servedAt = s.life.servedAt
	}
	if g.Gateway == nil && !errors.Is(g.err, ErrNoGateway) {
		v.state, v.detail = record.GatewayDown, c.mask(g.err.Error())
	}
	if !v.equal(c.verdict.get()) {
		c.verdict.set(v)
	}
	c.announce()
}

func (v verdict) equal(o verdict) bool {
	a, b := v.sighting, o.sighting
	return v.state == o.state && v.detail == o.detail && v.since.Equal(o.since) && v.servedAt.Equal(o.servedAt) &&
		a.Service == b.Service && a.Listener == b.Listener && a.Socket == b.Socket && a.Health.Answer == b.Health.Answer && a.Health.Detail == b.Health.Detail
}

// withdrawSuspicions stops the delays of the problems that are looked for only while the gateway serves.
// Nothing could see them end, and they may have ended with the process that had them.
func (d *daemon) withdrawSuspicions(ctx context.Context) {
	for _, p := range []incident.Problem{incident.ChannelDown, incident.GatewayAuth, incident.VersionMismatch, incident.ProgramMissing} {
		d.reporter.Withdraw(ctx, p, "")
	}
}

func (d *daemon) reportLost(ctx context.Context, lost bool, why error) {
	report := incident.Report{Subject: subjectGateway}
	if lost {
		report.Detail = why.Error()
	}
	d.reportUnlessPaused(ctx, incident.GatewayNotFound, lost, report)
}

func (c *checkup) tellStopped(ctx context.Context, state record.GatewayState) {
	if last := c.verdict.get().state; state != last && (last == "" || state == record.GatewayStopped || last == record.GatewayStopped) {
		c.report(ctx, incident.GatewayStopped, state == record.GatewayStopped, incident.Report{Subject: subjectGateway, Action: "leaves it stopped"})
	}
}
