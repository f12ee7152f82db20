package supervisor

import (
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

const (
	// provenAfter is how long a gateway must live for its death not to be early, and for its config to be proven.
	provenAfter = 10 * time.Minute
	// loopDeaths is how many deaths in a row make a crash loop.
	loopDeaths = 3
)

// life is one process of the gateway.
type life struct {
	// run and respawns are its manager's, and listener tells it apart where there is none.
	run      string
	respawns int
	listener record.Process
	born     time.Time
	servedAt time.Time
	config   string
	// inherited means that it ran before the watch began, or was verified by a restart.
	inherited bool
	// leaving means that it was asked to end, and ended that its end has been seen.
	leaving, ended bool
	// draining and reopening say what it was last heard to be doing: finishing its work, or restarting inside its process.
	draining, reopening bool
	// overdue is the start or the drain that it has outlasted.
	overdue record.GatewayState
}

func (l life) served() bool { return !l.servedAt.IsZero() }

// death is an end that nobody asked for.
type death struct {
	// lived is how long it served.
	lived  time.Duration
	served bool
	config string
}

// follow keeps track of the gateway's lives and deaths, and reports whether a new life has begun.
func (w *watchState) follow(l look, e event) (reborn bool) {
	first, unasked := w.state == "", e != sawPause && e != sawRestart && e != sawStopped && e != sawUpdate && w.state != record.GatewayPaused
	s, was := l.Service, w.life
	var replaced, gone bool
	switch {
	case l.blind:
	case s.Run != "":
		replaced, gone = s.Run != was.run, s.PID == 0 && s.Phase != record.ServiceStopping
	case s.Phase == record.ServiceUnknown:
		gone = l.Health.Answer == record.AnswerClosed
		replaced = !gone && (was.ended || l.Listener.PID != 0 && was.listener.PID != 0 && l.Listener != was.listener)
	default:
		gone = s.PID == 0
		replaced = !gone && (was.ended || l.main != was.listener && l.main.PID != 0)
	}
	// With no manager to ask, a gateway that comes back by itself may well have been restarted by its owner.
	if unasked && !first && !was.ended && !was.leaving && s.Phase != record.ServiceUnknown && (gone || replaced) {
		if gone || s.Exit != "" || s.Respawns > was.respawns {
			w.died(l)
		}
	}
	if replaced || first {
		w.life = life{run: s.Run, born: l.at.Add(-l.age), config: l.config, inherited: first}
		if first && l.age > provenAfter {
			w.life.servedAt = w.life.born
		}
	}
	// The new life may have begun and ended between two looks. A taken port explains that, and has its own remedy.
	if unasked && (was.ended || was.leaving) && replaced && gone && s.Exit != "" && !cleanExit(s.Exit) && l.Stranger == "" {
		w.died(l)
	}
	life := &w.life
	life.respawns, life.ended = s.Respawns, gone || life.ended && l.blind
	life.leaving = e == sawDraining || e == sawRestart || life.leaving && e != sawReady && e != sawDegraded && e != sawStarting
	if answer := l.Health.Answer; answer != record.AnswerSilent {
		life.draining, life.reopening = answer == record.AnswerDraining, answer == record.AnswerClosed && l.restartsInside
	}
	if s.Phase == record.ServiceUnknown && l.Listener.PID != 0 {
		life.listener = l.Listener
	} else if l.main.PID != 0 {
		life.listener = l.main
	}
	switch {
	case e == sawReady, e == sawDegraded, e == sawRestart && l.Health.Answer.Serving():
		if life.overdue = ""; !life.served() {
			life.servedAt = l.at
		}
		life.inherited = life.inherited || e == sawRestart
	case e == sawStarting: // perhaps inside the same process
		life.servedAt = time.Time{}
	}
	if w.life.ended || !life.served() {
		life.config = l.config
	}
	return replaced && !first
}

func cleanExit(exit string) bool { return exit == "exit 0" || exit == "exit 143" }

// died notes the end of the present life, unless its exit says that it was asked for.
func (w *watchState) died(l look) {
	exit := l.Service.Exit
	if w.life.run == "" && w.life.listener.PID == 0 || strings.Contains(strings.ToUpper(exit), "TERM") || cleanExit(exit) && w.life.served() {
		return
	}
	d := death{served: w.life.served(), config: l.config}
	if d.served {
		d.lived = l.at.Sub(w.life.servedAt)
	}
	w.addDeath(d)
	w.outage.begin(gatewayDown, l.at, exitWords(exit))
}

func (w *watchState) addDeath(d death) {
	const remembered = 8
	if d.lived >= provenAfter {
		w.deaths = nil
	}
	w.deaths = append(slices.Clone(w.deaths[max(len(w.deaths)-remembered, 0):]), d)
}

// judgeLoop opens a crash loop, and ends it once the gateway has lived clearly longer than it used to.
func (w *watchState) judgeLoop(l look, lim limits) {
	if !w.serving() || w.failures > 0 {
		w.looping = w.looping || len(w.deaths) >= loopDeaths
		return
	}
	enough := provenAfter
	if w.looping = w.looping || len(w.deaths) >= loopDeaths; w.looping {
		var longest time.Duration
		for _, d := range w.deaths[max(len(w.deaths)-loopDeaths+1, 0):] {
			longest = max(longest, d.lived)
		}
		enough = min(2*longest+lim.Settle.Duration+2*lim.ProbeInterval.Duration, provenAfter)
	}
	if l.at.Sub(w.life.servedAt) >= enough {
		w.looping, w.deaths = false, nil
	}
}

// configAtFault reports whether a manager is starting the gateway again and again on a config that is new.
func (w watchState) configAtFault(e event, l look) bool {
	// A gateway that serves or drains is never stopped for this. It will die again soon enough.
	if e != sawWaiting && e != sawStarting && (e != sawNoAnswer || w.life.served()) {
		return false
	}
	failedStarts, onThis := 0, 0
	for _, d := range slices.Backward(w.deaths) {
		if d.config != l.config {
			break
		}
		if onThis++; !d.served && failedStarts == onThis-1 {
			failedStarts++
		}
	}
	return l.undoFailing && failedStarts >= 2 || l.undoDying && onThis >= loopDeaths && onThis == len(w.deaths)
}

// afterRestart is w once a restart or a recovery has let go of the gateway.
func (w watchState) afterRestart(r record.Restart, at time.Time) watchState {
	switch {
	case r.Outcome == record.RestartRolledBack:
		w.deaths = nil // they were another config's
	case r.Outcome == record.RestartCompleted && r.Recovery == nil:
		w.deaths, w.tries = nil, 0
	case r.Outcome == record.RestartFailed && len(r.Starts) > 0 && !r.Starts[0].Blameless && w.life.run != "":
		w.addDeath(death{})
	}
	if r.Recovery != nil { // a daemon that has died since may have begun it
		w.outage.begin(gatewayDown, at, r.Task)
		w.outage.acted = true
	}
	return w
}
