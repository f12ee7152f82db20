package watch

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
	"github.com/clawsup/clawsup/restart"
)

// inspectEvery is how often the port and the manager of a gateway that keeps serving are looked at.
const inspectEvery = time.Minute

// target is what the watch needs of a gateway.
type target interface {
	restart.Gateway
	// Identify returns the gateway's own process and its age, if that can be told for certain.
	Identify(seen record.Observation) (record.Process, time.Duration)
	// DescribeTree describes a process and its descendants.
	DescribeTree(p record.Process) string
	// Updating reports whether OpenClaw is being updated.
	Updating() bool
	// EndedCleanly reports whether an earlier process is known not to have failed.
	EndedCleanly(ctx context.Context, startID string) bool
	// RecordedCrash returns how an earlier process ended, if its manager's log shows that it failed unasked.
	RecordedCrash(ctx context.Context, startID string) string
	// LiftBreaker starts those of the channels that the gateway's breaker holds, and returns those that are yet to connect.
	LiftBreaker(ctx context.Context, channels []string) (awaited []string, err error)
}

// watcher observes the gateway, feeds the state machine, and does what that says. One goroutine owns it.
type watcher struct {
	Options

	machine machine
	alerts  outageAlerts
	breaker breakerWatch
	// impaired is the Monitor's, and recorded is the timeline's latest state.
	impaired bool
	recorded record.GatewayState
	// last is the latest observation, and inspectedAt when its port and manager were read.
	last        observation
	inspectedAt time.Time
	// lastRestart is the id of the newest finished restart that the machine has heard of.
	lastRestart string
	// pause is as it was last read, and storeChanged is closed by the first change to the store after that.
	pause        *record.Pause
	storeChanged <-chan struct{}
}

// newWatcher reads the recoveries that earlier daemons have spent from the budget, and carries on a crash loop that they reported.
func newWatcher(ctx context.Context, options Options) *watcher {
	w, now := &watcher{Options: options}, time.Now()
	spent, err := w.Store.RestartTimes(ctx, true, now.Add(-w.limits().budget.BudgetWindow.Duration), now)
	w.LogError("read past recoveries", err)
	for _, at := range spent {
		w.machine.recoveries = append(w.machine.recoveries, now.Add(at.Sub(now))) // on the monotonic clock
	}
	if len(w.openAmong(ctx, incident.CrashLoop)) > 0 {
		w.machine.crashLoop, w.machine.unseenLife = true, unseenLifeProbes*w.limits().ProbeInterval.Duration
	}
	return w
}

func (w *watcher) limits() limits {
	cfg := w.Config.Get()
	return limits{cfg.Gateway, cfg.Watch}
}

// step observes, decides, acts and reports once. due is when it was to begin, and changed says that something is known to have changed.
func (w *watcher) step(ctx context.Context, g target, due time.Time, changed bool) {
	lim, before := w.limits(), w.Restarts.Progress()
	o := w.observe(ctx, g, due, changed || before.Busy)
	if ctx.Err() != nil {
		return
	}
	// What was seen while a restart began or ended says nothing of the gateway's own doings.
	after := w.Restarts.Progress()
	o.restarting = before.Busy || after.Busy || after.Last.ID != before.Last.ID
	if after.Last.ID != w.lastRestart {
		w.noteRestart(ctx, after.Last, o, lim)
	}
	if len(w.machine.crashes) > 0 && !o.Health.Answer.Serving() {
		o.canUndoFailedStart = w.Restarts.CanRollBack(ctx, g, false)
		o.canUndoCrash = w.Restarts.CanRollBack(ctx, g, true)
	}
	was := w.machine.state
	var want action
	w.machine, want = w.machine.next(o, lim)
	if w.failProbation(ctx, g, o) {
		want = leaveAlone
	}
	if want != leaveAlone {
		w.recover(ctx, g, o, want)
	}
	slept := o.interrupted && was != "" && o.at.Round(0).Sub(w.last.at.Round(0)) > inspectEvery
	if slept {
		w.recordState(ctx, "", w.last.at)
	}
	if state := w.timelineState(); state != w.recorded || w.machine.state != was {
		w.recordState(ctx, state, o.at)
	}
	w.last = o
	w.reportOutage(ctx, g, o.at)
	w.liftBreaker(ctx, g)
	w.resolveOutage(ctx, g)
}

// failProbation has an update undone if the gateway has crashed or hung on its probation. That is then the one alert of the outage.
func (w *watcher) failProbation(ctx context.Context, g target, o observation) bool {
	m, out := w.machine, w.machine.outage
	failed := (out.kind == gatewayDown || out.kind == gatewayHung) && !out.acted && m.state != record.GatewayStopped
	if !failed || o.restarting || o.updating || m.stoppedByUpdate {
		return false
	}
	crashedInService := len(m.crashes) > 0 && m.crashes[len(m.crashes)-1].served
	inService := crashedInService || out.kind == gatewayHung && m.process.served()
	if !w.Restarts.FailProbation(ctx, g, restart.Fault{Since: out.since, Reason: out.detail, InService: inService}) {
		return false
	}
	w.machine.outage, w.machine.crashes, w.machine.crashLoop = outage{}, nil, false
	return true
}

// noteRestart tells the machine of a restart that has ended, so that the new process is not taken for a crash.
func (w *watcher) noteRestart(ctx context.Context, r record.Restart, o observation, lim limits) {
	w.lastRestart = r.ID
	w.alerts.resolved = false // the restart may have opened an incident
	o.restarting = true
	w.machine, _ = w.machine.next(o, lim)
	w.machine = w.machine.afterRestartEnded(r, o.at)
	if r.Recovery != nil {
		w.noteRecovery(ctx, r)
	}
}

// timelineState counts the start after a crash as down. A manager that acts at once leaves no other sign of the outage.
func (w *watcher) timelineState() record.GatewayState {
	switch m := w.machine; {
	case m.state == record.GatewayHealthy && w.impaired:
		return record.GatewayDegraded
	case m.state == record.GatewayStarting && m.outage.kind != noOutage && !m.outage.over:
		return record.GatewayDown
	}
	return w.machine.state
}

// recordState adds to the timeline. The empty state is a time in which nobody watched.
func (w *watcher) recordState(ctx context.Context, state record.GatewayState, at time.Time) {
	w.recorded = state
	w.LogError("record the gateway's state", w.Store.Update(ctx, func(tx *store.Tx) error { return tx.RecordGatewayState(state, at) }))
}

// observe probes the gateway. While that keeps serving, the rest is carried over from the last observation.
func (w *watcher) observe(ctx context.Context, g target, due time.Time, changed bool) observation {
	lim, o := w.limits(), w.last
	o.Health = g.Probe(ctx)
	o.at, o.age, o.updating = time.Now(), 0, false
	o.interrupted = interrupted(due, o.at, lim.ProbeTimeout.Duration+max(lim.ProbeInterval.Duration, 2*time.Second))
	o.paused = w.paused(ctx, o.at)

	steady := o.Health.Answer.Serving() && w.last.Health.Answer.Serving() && o.Health.Uptime >= w.last.Health.Uptime
	// A process that ended as it was inspected leaves open whose answer this is: an orphan's sounds the same.
	vanished := o.Service.PID != 0 && o.main.PID == 0
	if !steady || changed || vanished || o.restarting || o.managerSilent || o.at.Sub(w.inspectedAt) >= inspectEvery {
		w.inspectedAt = o.at
		o.inspect(ctx, g, lim.Kind)
		// Once its owner has stopped it, no update is to blame for that.
		mayUpdate := lim.Kind == config.KindOpenClaw && !o.Health.Answer.Serving() && w.machine.state != record.GatewayStopped
		o.updating = mayUpdate && g.Updating()
	}
	return o
}

// inspect renews all that o has from the gateway's port, manager and config file.
func (o *observation) inspect(ctx context.Context, g target, kind config.Kind) {
	was := o.Observation
	o.Observation = g.Inspect(ctx, o.Health)
	if o.Health.Answer.Serving() && (o.Service.PID != was.Service.PID || o.Listener != was.Listener) {
		// The answer may be the last word of a process that has died since.
		if again := g.Probe(ctx); !again.Answer.Serving() {
			o.Observation = g.Inspect(ctx, again)
		}
	}
	if was.Service.PID != 0 && o.Service.Exit == "" {
		o.Service.Exit = unseenExit(ctx, g, was.Service, o.Service)
	}
	o.main, o.age = g.Identify(o.Observation)
	o.configHash = configs.Hash(g)
	manager := config.Manager(g.Name())
	o.unmanaged = manager == config.ManagerRPC
	o.managerSilent = o.Service.Phase == record.ServiceUnknown && manager != config.ManagerCommands && !o.unmanaged
	o.restartsInProcess = kind == config.KindOpenClaw
}

// unseenExit asks the manager's log how a process ended that was replaced between two observations. It is empty when unknown.
func unseenExit(ctx context.Context, g target, was, now record.Service) string {
	switch respawned := now.Respawns > was.Respawns; {
	case respawned && g.EndedCleanly(ctx, was.StartID):
		return "exit 0" // it restarted itself
	case !respawned && now.StartID != was.StartID && was.StartID != "":
		return g.RecordedCrash(ctx, was.StartID) // a start by socket activation is no respawn, and any caller causes one
	}
	return ""
}

// interrupted reports whether the time since due is more than limit, or the monotonic and the wall clock disagree on it.
func interrupted(due, now time.Time, limit time.Duration) bool {
	monotonic, wall := now.Sub(due), now.Round(0).Sub(due.Round(0))
	return monotonic > limit || (wall-monotonic).Abs() > 2*time.Second
}

// paused reads the store only when that has changed, or when the gateway may be about to be touched.
func (w *watcher) paused(ctx context.Context, now time.Time) bool {
	if w.storeChanged == nil || loop.Ready(w.storeChanged) || !w.machine.steady() || now.Sub(w.inspectedAt) >= inspectEvery {
		w.storeChanged = w.Store.Changed()
		pause, err := w.Store.Pause(ctx)
		w.LogError("read the pause", err)
		if err == nil {
			w.pause = pause
		}
	}
	return w.pause.ActiveAt(now)
}

func (w *watcher) recover(ctx context.Context, g target, o observation, want action) {
	how, action := record.Recovery{AfterUpdate: w.machine.stoppedByUpdate}, "starts it again"
	switch want {
	case kill:
		how.Hung, action = o.main, "kills it, and starts another"
		how.Diagnosis = strings.TrimSpace(g.DescribeTree(o.main) + "\n" + lastLines(ctx, g))
	case killOrphan:
		how.Orphan, action = o.Listener, "ends the old gateway, and starts another"
		how.Diagnosis = g.DescribeTree(o.Listener)
	case rollBack:
		how.RollBack, action = true, "rolls back its config, which has changed"
	}
	task := strings.TrimSuffix("recover the gateway: "+w.machine.outage.detail, ": ")
	if err := w.Restarts.Recover(ctx, g, o.Observation, task, how); errors.Is(err, restart.ErrBusy) {
		return
	}
	w.machine = w.machine.afterRecoveryBegan(o.at, w.limits())
	w.alerts.action = action
	w.alerts.evidence = cmp.Or(how.Diagnosis, w.alerts.evidence)
}

// interval is the time from one step to the next. It is short while the gateway starts, drains or settles.
func (w *watcher) interval() time.Duration {
	interval, m := w.limits().ProbeInterval.Duration, w.machine
	settling := m.serving() && (m.outage.kind != noOutage && !m.outage.over || len(w.breaker.awaited) > 0)
	if m.failures == 0 && (m.state == record.GatewayStarting || m.state == record.GatewayDraining || settling) {
		return min(interval, time.Second)
	}
	return interval
}
