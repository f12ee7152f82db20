package supervisor

import (
	"cmp"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// look is all that the watch knows of one moment.
type look struct {
	record.Sighting
	at time.Time
	// main is the gateway's process, if that is positively identified, and age is how long it has run.
	main record.Process
	age  time.Duration
	// config names the bytes of its config file.
	config string

	// afresh means that the machine slept, its clock was stepped or clawsup stalled since the last look.
	afresh                       bool
	paused, restarting, updating bool
	// blind means that a service manager did not answer, and helpless that there is none to start the gateway.
	blind, helpless bool
	// restartsInside means that it can close its port and open it again without ending its process.
	restartsInside bool
	// undoFailing and undoDying say that there is a config to go back to, for a
	// gateway that does not come up and for one that dies after it has.
	undoFailing, undoDying bool
}

// limits is the part of the config that the state machine obeys.
type limits struct {
	config.Gateway
	budget config.Watch
}

// event is what a look comes down to.
type event int

const (
	sawPause    event = iota
	sawRestart        // a restart or a recovery has the gateway
	sawReady          // it serves
	sawDegraded       // it serves, but not on every channel
	sawStarting       // it says so
	sawDraining       // it or its manager says so
	sawNoAnswer       // it may have a process, but gives no good answer
	sawWaiting        // no process, and its manager will start one
	sawDead           // no process, and nobody will start one
	sawStopped        // its owner stopped it
	sawUpdate         // it is out of service while OpenClaw is being updated
	sawStranger       // something else has its port
	sawOrphan         // a former gateway has its port
	eventCount
)

// action is what the watch wants done.
type action int

const (
	leaveAlone action = iota
	startIt
	killIt
	endOrphan
	rollBack
)

// watchState is the state machine. Its methods are pure: they change only their own copy.
type watchState struct {
	state  record.GatewayState
	since  time.Time
	detail string
	// timer is when the present start or drain began, or when counting began afresh.
	timer    time.Time
	failures int
	// known is the last process that was seen to be the gateway on its port.
	known record.Process

	life   life
	deaths []death
	outage outage
	// looping is set from the third early death in a row until it has stayed up.
	looping bool

	// recoveries are those in the budget's window. tries counts those since the gateway last settled.
	recoveries []time.Time
	tries      int
}

func (w watchState) classify(l look) event {
	answer, phase := l.Health.Answer, l.Service.Phase
	switch {
	case l.paused:
		return sawPause
	case l.restarting:
		return sawRestart
	case l.Stranger != "" && phase == record.ServiceStopped:
		return sawStopped
	case l.Stranger != "" && l.Listener.Is(w.known) && answer == record.AnswerDraining:
		return sawDraining
	case l.Stranger != "" && l.Listener.Is(w.known) && phase != record.ServiceStopping:
		return sawOrphan
	case phase == record.ServiceStopping, l.Stranger == "" && answer == record.AnswerDraining:
		return sawDraining
	case l.Stranger != "":
		return sawStranger
	case answer == record.AnswerReady:
		return sawReady
	case answer == record.AnswerDegraded:
		return sawDegraded
	case answer == record.AnswerStarting:
		return sawStarting
	case phase == record.ServiceStopped:
		return sawStopped
	case l.updating:
		return sawUpdate
	case phase == record.ServiceWaiting:
		return sawWaiting
	case phase == record.ServiceFailed:
		return sawDead
	}
	return sawNoAnswer
}

// next is the machine's one step: it has an answer for every state and event.
func (w watchState) next(l look, lim limits) (watchState, action) {
	w.deaths, w.recoveries = slices.Clone(w.deaths), slices.Clone(w.recoveries)
	if w.outage.over {
		w.outage = outage{}
	}
	e := w.classify(l)
	if l.afresh {
		w.failures, w.timer = 0, l.at
	}
	reborn := w.follow(l, e)
	if reborn || e != sawNoAnswer {
		w.failures = 0
	}
	want := w.on(e, l, lim, reborn)
	if e != sawPause && e != sawRestart {
		w.judgeLoop(l, lim)
	}
	if want == leaveAlone && w.configAtFault(e, l) {
		want = rollBack
	}
	if want == leaveAlone || l.blind || l.helpless || l.afresh || l.at.Before(w.nextRecovery(l.at, lim)) {
		return w, leaveAlone
	}
	return w, want
}

func (w *watchState) on(e event, l look, lim limits, reborn bool) action {
	switch e {
	case sawPause:
		w.enter(record.GatewayPaused, l.at, "")
		w.outage.forget()
	case sawRestart:
		w.onRestart(l)
	case sawReady:
		w.onServing(record.GatewayHealthy, "", l, lim, reborn)
	case sawDegraded:
		w.onServing(record.GatewayDegraded, l.Health.Detail, l, lim, reborn)
	case sawStarting:
		return w.onSlow(record.GatewayStarting, lim.StartTimeout.Duration, l, reborn)
	case sawDraining:
		return w.onSlow(record.GatewayDraining, lim.StopTimeout.Duration, l, false)
	case sawNoAnswer:
		return w.onNoAnswer(l, lim, reborn)
	case sawWaiting:
		return w.onWaiting(l, lim)
	case sawDead:
		w.goDown(l, gatewayDown, exitWords(l.Service.Exit))
		if w.outage.kind == gatewayDown {
			w.outage.detail = w.detail // why its manager gave up says more than an exit on the way there
		}
		return startIt
	case sawStopped:
		w.enter(record.GatewayStopped, l.at, "")
		w.outage.over, w.looping, w.deaths, w.tries = true, false, nil, 0
	case sawUpdate:
		w.enter(record.GatewayDown, l.at, "OpenClaw is being updated")
		w.timer = l.at
	case sawStranger:
		w.goDown(l, portTaken, "its port is held by "+l.Stranger)
	case sawOrphan:
		w.goDown(l, gatewayDown, "the old gateway, "+l.Stranger+", has outlived its service and holds the port")
		return endOrphan
	}
	return leaveAlone
}

func (w *watchState) enter(state record.GatewayState, at time.Time, detail string) {
	if w.state != state {
		w.state, w.since, w.timer = state, at, at
	}
	w.detail = detail
}

func (w *watchState) goDown(l look, kind outageKind, detail string) {
	w.enter(record.GatewayDown, l.at, detail)
	w.outage.begin(kind, l.at, detail)
}

// onRestart only shows what a restart is doing. The restart has its own limits.
func (w *watchState) onRestart(l look) {
	switch answer := l.Health.Answer; {
	case l.Service.Phase == record.ServiceStopping, answer == record.AnswerDraining:
		w.enter(record.GatewayDraining, l.at, "clawsup is restarting it")
	case answer.Serving() && w.serving():
	default:
		w.enter(record.GatewayStarting, l.at, "clawsup is restarting it")
	}
	w.timer = l.at
}

func (w watchState) serving() bool {
	return w.state == record.GatewayHealthy || w.state == record.GatewayDegraded
}

// servesOn reports whether the gateway that served before this look still does. A missed probe is no break.
func (w watchState) servesOn(before watchState, l look) bool {
	return w.life.servedAt.Equal(before.life.servedAt) && (w.serving() || l.paused && l.Health.Answer.Serving())
}

func (w *watchState) onServing(state record.GatewayState, detail string, l look, lim limits, reborn bool) {
	if reborn && w.serving() {
		w.since = l.at
	}
	w.enter(state, l.at, detail)
	if w.known = l.Listener; l.at.Sub(w.life.servedAt) >= lim.Settle.Duration || w.life.inherited {
		w.outage.over, w.tries = true, 0
	}
}

// onSlow is a start or a drain, which is left alone until it outlasts its limit.
func (w *watchState) onSlow(state record.GatewayState, limit time.Duration, l look, reborn bool) action {
	if w.state == record.GatewayHung && w.life.overdue == state && !reborn && !l.afresh {
		return w.hang(l, w.detail)
	}
	if w.enter(state, l.at, ""); reborn {
		w.timer = l.at
	}
	if l.at.Sub(w.timer) <= limit {
		return leaveAlone
	}
	w.life.overdue = state
	return w.hang(l, "it is still "+string(state)+" after "+prose.Duration(limit))
}

func (w *watchState) hang(l look, detail string) action {
	w.enter(record.GatewayHung, l.at, detail)
	w.outage.begin(gatewayHung, l.at, detail)
	switch {
	case l.Service.Phase == record.ServiceStopping:
		return leaveAlone // its manager kills it, and knows whether another is to follow
	case l.Stranger != "":
		return endOrphan
	}
	return killIt
}

func (w *watchState) onNoAnswer(l look, lim limits, reborn bool) action {
	closed, hasProcess := l.Health.Answer == record.AnswerClosed, l.Service.PID != 0
	slow := cmp.Or(w.life.overdue, w.state)
	switch {
	case (w.life.draining || slow == record.GatewayDraining && !reborn) && !closed:
		return w.onSlow(record.GatewayDraining, lim.StopTimeout.Duration, l, false)
	case hasProcess && (!w.life.served() || w.life.reopening), slow == record.GatewayStarting && !closed && !w.life.served():
		return w.onSlow(record.GatewayStarting, lim.StartTimeout.Duration, l, reborn)
	}
	w.failures++
	switch {
	case w.failures >= lim.Failures && closed && !hasProcess:
		w.goDown(l, gatewayDown, l.Health.Detail)
		return startIt
	case w.failures >= lim.Failures:
		return w.hang(l, l.Health.Detail)
	case closed && !hasProcess:
		w.enter(record.GatewayDown, l.at, l.Health.Detail)
	case w.state != record.GatewayHung:
		w.enter(record.GatewayDegraded, l.at, l.Health.Detail)
	}
	return leaveAlone
}

// onWaiting leaves the start to the manager, unless that never comes.
func (w *watchState) onWaiting(l look, lim limits) action {
	if w.outage.kind == noOutage {
		w.enter(record.GatewayStarting, l.at, "")
	} else {
		w.enter(record.GatewayDown, l.at, exitWords(l.Service.Exit)+"; its manager will start it again")
	}
	if l.at.Sub(w.timer) <= lim.StartTimeout.Duration {
		return leaveAlone
	}
	w.goDown(l, gatewayDown, "its manager has not started it within "+prose.Duration(lim.StartTimeout.Duration))
	return leaveAlone
}

// nextRecovery is the earliest time that the back-off and the budget allow. It may be past.
func (w watchState) nextRecovery(now time.Time, lim limits) (at time.Time) {
	window := lim.budget.BudgetWindow.Duration
	if n := len(w.recoveries); n > 0 && w.tries > 0 {
		at = w.recoveries[n-1].Add(min(lim.ProbeInterval.Duration<<min(w.tries, 20), window))
	}
	recent := slices.DeleteFunc(slices.Clone(w.recoveries), func(t time.Time) bool { return now.Sub(t) >= window })
	if n := len(recent) - lim.budget.Budget; n >= 0 && recent[n].Add(window).After(at) {
		at = recent[n].Add(window)
	}
	return at
}

// recovering is w once a recovery has begun.
func (w watchState) recovering(at time.Time, lim limits) watchState {
	w.recoveries = append(slices.Clone(w.recoveries[max(len(w.recoveries)-lim.budget.Budget, 0):]), at)
	w.tries++
	w.outage.begin(gatewayDown, at, w.detail)
	w.outage.acted = true
	return w
}

func exitWords(exit string) string {
	if exit == "" {
		return "its process has ended"
	}
	return "its process has ended (" + exit + ")"
}
