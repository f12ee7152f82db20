package supervisor

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
	"github.com/clawsup/clawsup/restart"
)

// resightEvery is how often the port and the manager of a gateway that keeps serving are looked at.
const resightEvery = time.Minute

// watched is what the watch needs of a gateway.
type watched interface {
	restart.Gateway
	// identify returns the gateway's own process and its age, if that can be told for certain.
	identify(s record.Sighting) (record.Process, time.Duration)
	// diagnose describes a process and its descendants.
	diagnose(p record.Process) string
	updating() bool
	// endedCleanly reports whether an earlier run is known not to have failed.
	endedCleanly(ctx context.Context, run string) bool
}

// watch looks at the gateway, feeds the state machine, and does what that says.
type watch struct {
	store    *store.Store
	restarts *restart.Manager
	config   func() *config.Config
	report   func(context.Context, incident.Problem, bool, incident.Report)
	open     func(context.Context) []record.Incident
	fault    func(string, error)

	state   watchState
	account account
	// last is the latest look, and sighted when its port and manager were read.
	last    look
	sighted time.Time
	// lastRestart is the newest finished restart that the state has heard of.
	lastRestart string
	pause       *record.Pause
	changed     <-chan struct{}
}

func (w *watch) limits() limits {
	cfg := w.config()
	return limits{cfg.Gateway, cfg.Watch}
}

// begin reads the recoveries that earlier daemons have spent from the budget.
func (w *watch) begin(ctx context.Context) {
	now := time.Now()
	spent, err := w.store.RestartTimes(ctx, true, now.Add(-w.limits().budget.BudgetWindow.Duration), now)
	w.fault("read past recoveries", err)
	for _, at := range spent {
		w.state.recoveries = append(w.state.recoveries, now.Add(at.Sub(now))) // on the steady clock
	}
}

// step is one turn. due is when it was to begin, and closely says that something is known to have changed.
func (w *watch) step(ctx context.Context, g watched, due time.Time, closely bool) {
	lim, before := w.limits(), w.restarts.Progress()
	l := w.look(ctx, g, due, closely || before.Acting)
	if ctx.Err() != nil {
		return
	}
	// What was seen while a restart began or ended says nothing of the gateway's own doings.
	progress := w.restarts.Progress()
	l.restarting = before.Acting || progress.Acting || progress.Last.ID != before.Last.ID
	if r := progress.Last; r.ID != w.lastRestart {
		w.lastRestart, w.account.cleared = r.ID, false // it may have opened an incident
		handover := l
		handover.restarting = true
		w.state, _ = w.state.next(handover, lim)
		if w.state = w.state.afterRestart(r, l.at); r.Recovery != nil {
			w.noteRecovery(ctx, r)
		}
	}
	if len(w.state.deaths) > 0 && !l.Health.Answer.Serving() {
		l.undoFailing, l.undoDying = w.restarts.CanRollBack(ctx, g, false), w.restarts.CanRollBack(ctx, g, true)
	}
	was := w.state.state
	var want action
	if w.state, want = w.state.next(l, lim); want != leaveAlone {
		w.recover(ctx, g, l, want)
	}
	slept := l.afresh && was != "" && l.at.Round(0).Sub(w.last.at.Round(0)) > resightEvery
	if slept {
		w.mark(ctx, "", w.last.at)
	}
	if w.last = l; w.state.state != was || slept {
		w.mark(ctx, w.state.state, l.at)
	}
	w.tellOutage(ctx, g, l.at)
}

// mark adds to the timeline. The empty state is a time in which nobody watched.
func (w *watch) mark(ctx context.Context, state record.GatewayState, at time.Time) {
	w.fault("record the gateway's state", w.store.Update(ctx, func(tx *store.Tx) error { return tx.MarkState(state, at) }))
}

func (w *watch) look(ctx context.Context, g watched, due time.Time, closely bool) look {
	lim := w.limits()
	health := g.Probe(ctx)
	l := w.last
	l.at, l.age, l.updating = time.Now(), 0, false
	l.afresh = interrupted(due, l.at, lim.ProbeTimeout.Duration+max(lim.ProbeInterval.Duration, 2*time.Second))
	l.paused = w.paused(ctx, l.at)

	steady := health.Answer.Serving() && l.Health.Answer.Serving() && health.Uptime >= l.Health.Uptime
	if l.Health = health; steady && !closely && !l.restarting && !l.blind && l.at.Sub(w.sighted) < resightEvery {
		return l
	}
	l.Sighting, w.sighted = g.Around(ctx, health), l.at
	if health.Answer.Serving() && (l.Service.PID != w.last.Service.PID || l.Listener != w.last.Listener) {
		// The answer may be the last word of a process that has died since.
		if again := g.Probe(ctx); !again.Answer.Serving() {
			l.Sighting = g.Around(ctx, again)
			health = again
		}
	}
	if was, now := w.last.Service, l.Service; was.PID != 0 && now.Respawns > was.Respawns && now.Exit == "" && g.endedCleanly(ctx, was.Run) {
		l.Service.Exit = "exit 0" // it restarted itself between two looks
	}
	l.main, l.age = g.identify(l.Sighting)
	l.config = restart.ConfigHash(g)
	manager := config.Manager(g.Name())
	l.helpless = manager == config.ManagerRPC
	l.blind = l.Service.Phase == record.ServiceUnknown && manager != config.ManagerCommands && !l.helpless
	l.restartsInside = lim.Kind == config.KindOpenClaw
	l.updating = l.restartsInside && !health.Answer.Serving() && l.Service.Phase != record.ServiceStopped && g.updating()
	return l
}

// interrupted reports whether the time since due is more than limit by either clock, or the two disagree.
func interrupted(due, now time.Time, limit time.Duration) bool {
	steady, wall := now.Sub(due), now.Round(0).Sub(due.Round(0))
	return steady > limit || (wall-steady).Abs() > 2*time.Second
}

// paused reads the store only when that has changed, or when the gateway may be about to be touched.
func (w *watch) paused(ctx context.Context, now time.Time) bool {
	stale := w.changed == nil || !w.state.serving() || w.state.failures > 0 || now.Sub(w.sighted) >= resightEvery
	select {
	case <-w.changed:
		stale = true
	default:
	}
	if stale {
		w.changed = w.store.Changed()
		pause, err := w.store.Pause(ctx)
		if w.fault("read the pause", err); err == nil {
			w.pause = pause
		}
	}
	return w.pause.Covers(now)
}

func (w *watch) recover(ctx context.Context, g watched, l look, want action) {
	how, action := record.Recovery{}, "starts it again"
	switch want {
	case killIt:
		how.Hung, action = l.main, "kills it, and starts another"
		how.Diagnosis = strings.TrimSpace(g.diagnose(l.main) + "\n" + lastLines(ctx, g))
	case endOrphan:
		how.Orphan, action = l.Listener, "ends the old gateway, and starts another"
		how.Diagnosis = g.diagnose(l.Listener)
	case rollBack:
		how.RollBack, action = true, "rolls back its config, which has changed"
	}
	task := "recover the gateway: " + w.state.outage.detail
	if err := w.restarts.Recover(ctx, g, l.Sighting, strings.TrimSuffix(task, ": "), how); errors.Is(err, restart.ErrBusy) {
		return
	}
	w.state = w.state.recovering(l.at, w.limits())
	if w.account.action = action; how.Diagnosis != "" {
		w.account.evidence = how.Diagnosis
	}
}

// pace is the time from one look to the next.
func (w *watch) pace() time.Duration {
	interval, s := w.limits().ProbeInterval.Duration, w.state
	if s.failures == 0 && (s.state == record.GatewayStarting || s.state == record.GatewayDraining || s.serving() && s.outage.kind != noOutage && !s.outage.over) {
		return min(interval, time.Second)
	}
	return interval
}
