package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/restart"
)

const (
	// memoryRestartPrefix begins the id of each restart for memory. No id from restart.NewID has a 0.
	memoryRestartPrefix = "mem0"
	// samplesPerRestart is the least gap between two restarts for memory: an hour, by default.
	samplesPerRestart = 240
	// stateHigh is the incident's state while a restart would mend it. stateNearLimit is added to any state under pressure.
	stateHigh      = "high"
	stateNearLimit = ", near its limit"
)

// excess is a gateway above restart_above_memory, and what has been tried.
type excess struct {
	size, setting uint64
	since, now    time.Time
	tick          time.Duration
	pressure      string
	// last is the latest restart for memory, if there was one lately.
	last record.Restart
	// state is that of the incident, if it is present. It is what outlasts the daemon.
	state string
}

// decide says what to tell the owner, and whether to restart the gateway once it is idle.
func (e excess) decide() (report incident.Report, restartIt bool) {
	size, setting := humanize.IBytes(e.size), humanize.IBytes(e.setting)
	above := fmt.Sprintf("The gateway holds %s, and restart_above_memory is %s.", size, setting)
	futile := fmt.Sprint("a fresh gateway is above ", e.setting) // another setting deserves another try
	restarted, gap := e.last.State == record.RestartCompleted, samplesPerRestart*e.tick
	const raise = "Raise restart_above_memory in config.toml, well above the size of a gateway that has taken a few turns."
	switch {
	case strings.HasPrefix(e.state, futile+" "), restarted && e.since.Sub(e.last.EndedAt) < settledSamples*e.tick:
		report = incident.Report{
			State: futile + " bytes", Detail: above + " A fresh gateway is already above that, so a restart does not help.",
			Action: "does not restart it again", Fix: raise,
		}
	case e.now.Sub(e.last.EndedAt).Abs() >= gap:
		restartIt = true
		report = incident.Report{
			State: stateHigh, Detail: above, Action: "gives it a guarded restart when it is idle",
			Fix: "Wait, or restart it now with `clawsup restart --task \"free memory\"`.",
		}
	case restarted:
		report = incident.Report{
			State:  "above again",
			Detail: fmt.Sprintf("%s It was restarted for that only %s before.", above, prose.Duration(e.since.Sub(e.last.EndedAt))),
			Action: "restarts it at most once in " + prose.Duration(gap), Fix: raise,
		}
	default:
		report = incident.Report{
			State: "not restarted", Detail: fmt.Sprintf("%s The restart for that ended as %s.", above, e.last.State),
			Action: "tries again after " + prose.Duration(gap), Fix: fmt.Sprintf("Run `clawsup restarts %s` to see why.", e.last.ID),
		}
	}
	if e.pressure != "" {
		report.State, report.Detail = report.State+stateNearLimit, report.Detail+" "+e.pressure
	}
	return report, restartIt
}

// judgeExcess deals with a gateway that is above restart_above_memory.
func (c *memoryCheck) judgeExcess(ctx context.Context, pressure string) error {
	sample := c.samples.latest()
	e := excess{
		size: sample.size, setting: c.Config.Get().Watch.RestartAboveMemory.Bytes,
		since: c.aboveSince, now: sample.at, tick: c.tick(), pressure: pressure,
	}
	restarts, restartsErr := c.Store.Restarts(ctx, sample.at.Add(-24*time.Hour), 100)
	latest, incidentErr := c.Store.LatestIncident(ctx, incident.MemoryHigh.Code, subjectGateway, "")
	if err := errors.Join(restartsErr, incidentErr); err != nil {
		return err
	}
	if n := slices.IndexFunc(restarts, func(r record.Restart) bool { return strings.HasPrefix(r.ID, memoryRestartPrefix) }); n >= 0 {
		e.last = restarts[n]
	}
	if e.last.ID != "" && !e.last.State.Ended() {
		return nil
	}
	if latest.Present() {
		e.state = latest.Track.Condition
	}
	problem := incident.MemoryHigh
	if pressure == "" {
		problem.Title = "The gateway uses more memory than its limit"
	}
	report, restartIt := e.decide()
	unfinished := func(r record.Restart) bool { return !r.State.Ended() || r.Wake.State.Open() }
	if !c.report(ctx, problem, report) || !restartIt || slices.ContainsFunc(restarts, unfinished) || !c.idle(ctx) {
		return nil
	}
	const task = "free memory (it held %s, and restart_above_memory is %s)"
	_, err := c.Restarts.Submit(ctx, record.Request{
		ID:      memoryRestartPrefix + restart.NewID(),
		Task:    fmt.Sprintf(task, humanize.IBytes(e.size), humanize.IBytes(e.setting)),
		Context: "clawsup asked for this restart by itself, while you were idle. There is nothing to go on with. Say so in one short line.",
	}, nil, false)
	return err
}

// idle reports whether the gateway serves, and is known to have no work under way. A generic server has no turns to wait for.
func (c *memoryCheck) idle(ctx context.Context) bool {
	g, _ := c.Gateways.Last()
	if g == nil || c.assessment.Get().servedAt.IsZero() {
		return false
	}
	client, err := g.Dial(ctx)
	if err != nil {
		return errors.Is(err, errors.ErrUnsupported)
	}
	defer client.Close()
	busy, err := client.Busy(ctx)
	return err == nil && !busy
}
