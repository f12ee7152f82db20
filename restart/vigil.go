package restart

import (
	"cmp"
	"fmt"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	// fatalDeaths is how often a new gateway dies before its start has failed. Once may be bad luck.
	fatalDeaths = 2
	// complaintGrace is how long a manager that reported an error gets to show that it acted all the same.
	complaintGrace = 3 * time.Second
	// killGrace is how long a killed gateway gets to go.
	killGrace = 10 * time.Second
)

// order is what a vigil wants done.
type order int

const (
	wait    order = iota
	killOld       // the old gateway has outlasted its drain
	endOld        // the old gateway has outlived its service, and holds the port
	revive        // the service has vanished
	inspect       // a new gateway has just begun to serve
	accept        // and it has done so for long enough
)

// failure is why a start failed. The zero value is none.
type failure struct {
	why string
	// blameless means that no other config would mend it.
	blameless bool
}

// vigil judges one start from a series of sightings. It does nothing itself.
type vigil struct {
	start  record.Start
	limits config.Gateway
	// asking is set until the manager has answered, and complaint is its error.
	asking    bool
	complaint string
	mayRevive bool

	lastSeen time.Time
	// waited is the time spent on the stop, and then on the start. Our own stalls and the machine's sleep are left out.
	waited     time.Duration
	complained time.Duration
	oldSeen    time.Time
	stoppedAt  time.Time
	killed     bool

	run string // of the newest process
	// alive says that this process has been seen running, and counted that it is among the deaths.
	alive, counted bool
	deaths         int
	exit           string

	serving      identity
	servingSince time.Time
}

// identity tells one serving gateway from the next.
type identity struct {
	run, socket string
	listener    record.Process
}

func newVigil(start record.Start, limits config.Gateway, now time.Time) *vigil {
	return &vigil{start: start, limits: limits, lastSeen: now, oldSeen: start.At, stoppedAt: start.StoppedAt, run: start.Run}
}

// asked reports whether the gateway shows that a start, whose outcome is unknown, was asked for.
func asked(start record.Start, s record.Sighting) bool {
	switch {
	case s.Service.Phase == record.ServiceUnknown:
		return false // a restart command runs once for each attempt, however often it is asked
	case s.Service.Phase == record.ServiceStopping, s.Service.Phase == record.ServiceWaiting:
		return true
	case s.Service.Run != "" || start.Run != "":
		return s.Service.Run != "" && s.Service.Run != start.Run
	}
	return start.Serving && (!s.Health.Answer.Serving() || s.Socket != start.Socket) || !start.Serving && s.Health.Answer != record.AnswerClosed && s.Socket != start.Socket
}

// isOld reports whether s still shows the gateway that was there before the start.
func (v *vigil) isOld(s record.Sighting, now time.Time) bool {
	switch {
	case v.start.Run != "" && s.Service.Phase == record.ServiceUnknown:
		return true // the manager has not answered this once
	case v.start.Run != "" || s.Service.Run != "":
		return s.Service.Run == v.start.Run && s.Service.PID != 0
	case s.Health.Answer == record.AnswerClosed, s.Health.Answer == record.AnswerStarting:
		return false
	case s.Listener != v.start.Listener, s.Socket != v.start.Socket:
		return false
	case s.Health.Uptime > 0:
		return s.Health.Uptime > now.Sub(v.start.At)
	case v.start.Serving && s.Health.Answer == record.AnswerUnready: // behind a proxy
		return false
	}
	// Of a server on another machine, the command's word is all there is.
	return v.start.Socket != "" || v.start.Listener.PID != 0 || v.asking || v.complaint != ""
}

// due reports whether the next sighting may be the deciding one.
func (v *vigil) due(now time.Time) bool {
	return !v.servingSince.IsZero() && now.Sub(v.servingSince) >= v.limits.Settle.Duration
}

// pace is how long to wait for the next look. A long wait needs no haste.
func (v *vigil) pace() time.Duration {
	if v.waited > time.Minute && v.servingSince.IsZero() {
		return sightEvery
	}
	return probeEvery
}

func (v *vigil) see(s record.Sighting, now time.Time) (order, failure) {
	passed := min(now.Sub(v.lastSeen), v.limits.ProbeTimeout.Duration+2*time.Second)
	if v.lastSeen, v.waited = now, v.waited+passed; v.complaint != "" {
		v.complained += passed
	}
	if v.stoppedAt.IsZero() {
		if v.isOld(s, now) {
			v.oldSeen = now
			return v.seeOld(s)
		}
		v.stoppedAt, v.waited = v.oldSeen, 0
	}
	v.countDeaths(s.Service)
	if s.Health.Answer.Serving() && s.Stranger == "" && (s.Service.Run != v.start.Run || v.start.Run == "") {
		if who := (identity{s.Service.Run, s.Socket, s.Listener}); v.servingSince.IsZero() || who != v.serving {
			v.serving, v.servingSince = who, now
			return inspect, v.overdue(s)
		}
		if v.due(now) {
			return accept, failure{}
		}
		return wait, failure{}
	}
	v.servingSince = time.Time{}
	return v.seeUnready(s)
}

func (v *vigil) seeOld(s record.Sighting) (order, failure) {
	leaving := s.Service.Phase == record.ServiceStopping || s.Health.Answer == record.AnswerDraining
	limit := v.limits.StopTimeout.Duration
	if s.Service.Phase == record.ServiceUnknown && !leaving && !v.asking {
		limit = min(limit, v.limits.StartTimeout.Duration) // a command has returned, and nothing shows for it
	}
	switch {
	case !leaving && v.complained > complaintGrace:
		return wait, failure{"the old gateway was not stopped: " + v.complaint, true}
	case v.waited <= limit:
		return wait, failure{}
	case !v.killed && s.Service.Run != "":
		v.killed = true
		return killOld, failure{}
	case v.killed && v.waited <= limit+killGrace:
		return wait, failure{}
	}
	return wait, failure{fmt.Sprintf("the old gateway is still there after %s; check that the restart reaches it", prose.Duration(limit)), true}
}

func (v *vigil) countDeaths(s record.Service) {
	if s.Phase == record.ServiceUnknown || s.Run == "" || s.Run == v.start.Run {
		return
	}
	if s.Run != v.run {
		if v.run != v.start.Run && !v.counted { // it went between two looks
			v.deaths++
			v.exit = cmp.Or(s.Exit, v.exit)
		}
		v.run, v.alive, v.counted = s.Run, false, false
	}
	switch {
	case s.PID != 0:
		v.alive = true
	case s.Phase == record.ServiceFailed, v.alive && !v.counted: // a unit also has no process during ExecStartPre
		v.deaths, v.counted, v.exit = v.deaths+1, true, s.Exit
	}
}

func (v *vigil) seeUnready(s record.Sighting) (order, failure) {
	exit := ""
	if v.exit != "" {
		exit = " (" + v.exit + ")"
	}
	switch phase := s.Service.Phase; {
	case s.Stranger != "" && s.Listener.Is(v.start.Listener):
		v.deaths = 0
		return endOld, v.overdue(s)
	case v.asking:
	case v.mayRevive && v.run == v.start.Run && (phase == record.ServiceStopped || phase == record.ServiceFailed):
		// Even with a stranger on the port: left as our own stop left it, it would pass for stopped by its owner.
		v.mayRevive = false
		return revive, failure{}
	case s.Stranger != "":
		return wait, failure{"the port is held by " + s.Stranger + "; stop that, or give the gateway another port", true}
	case v.complaint != "" && v.run == v.start.Run && (phase == record.ServiceStopped || phase == record.ServiceFailed):
		return wait, failure{"the gateway could not be started: " + v.complaint, true}
	case phase == record.ServiceStopped:
		return wait, failure{"someone stopped the gateway during the restart, and it is left stopped", true}
	case phase == record.ServiceFailed, v.deaths >= fatalDeaths:
		return wait, failure{why: "the gateway died at start" + exit}
	}
	return wait, v.overdue(s)
}

func (v *vigil) overdue(s record.Sighting) failure {
	if v.waited <= v.limits.StartTimeout.Duration {
		return failure{}
	}
	return failure{why: fmt.Sprintf("the gateway was not ready within %s (%s)", prose.Duration(v.limits.StartTimeout.Duration), cmp.Or(v.complaint, s.Health.Detail))}
}
