package watch

import (
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

const (
	// provenAfter is how long a gateway must serve for its crash not to be early, and for its config to be proven.
	provenAfter = 10 * time.Minute
	// crashLoopLength is how many early crashes in a row make a crash loop.
	crashLoopLength = 3
	// briefLife is a life so short that a loop of them shows itself within startingAlertDelay.
	briefLife = 10 * time.Second
	// unseenLifeProbes is how many probe intervals the gateway is taken to have lived in a loop that an earlier daemon saw.
	unseenLifeProbes = 30
)

// crash is an end that nobody asked for.
type crash struct {
	served     bool
	servedFor  time.Duration
	configHash string
}

func cleanExit(exit string) bool { return exit == "exit 0" || exit == "exit 143" }

// noteExit counts the end of the present process as a crash, unless its exit says that it was asked for.
func (m *machine) noteExit(o observation) {
	exit, p := o.Service.Exit, m.process
	if p.startID == "" && p.identity.PID == 0 || strings.Contains(strings.ToUpper(exit), "TERM") || cleanExit(exit) && p.served() {
		return
	}
	c := crash{served: p.served(), configHash: o.configHash}
	if c.served {
		c.servedFor = o.at.Sub(p.servedAt)
	}
	m.addCrash(c)
	m.outage.noteDeath(o.at, describeExit(exit))
}

func (m *machine) addCrash(c crash) {
	const remembered = 8
	if c.servedFor >= provenAfter {
		m.crashes = nil
	}
	m.crashes = append(slices.Clone(m.crashes[max(len(m.crashes)-remembered, 0):]), c)
}

// longestLife is the longest that the gateway served before its latest early crashes. It is 0 if there has been none.
func (m machine) longestLife() (longest time.Duration) {
	for _, c := range m.crashes[max(len(m.crashes)-crashLoopLength+1, 0):] {
		if c.servedFor < provenAfter {
			longest = max(longest, c.servedFor)
		}
	}
	return longest
}

// settleTime is how long a new gateway must serve for its outage to be over. After a brief life it must
// outlive that, so that the start of a loop is not reported as a crash that has been mended.
func (m machine) settleTime(lim limits) time.Duration {
	if life := m.longestLife(); life < briefLife {
		return lim.Settle.Duration + life + life/2
	}
	return lim.Settle.Duration
}

// probation is how long the gateway must serve to have lived clearly longer than it used to.
func (m machine) probation(lim limits) time.Duration {
	return min(2*max(m.longestLife(), m.unseenLife)+lim.Settle.Duration+2*lim.ProbeInterval.Duration, provenAfter)
}

// onProbation reports whether the latest crash may be one of a slow loop, though the outage is over.
func (m machine) onProbation() bool { return !m.crashLoop && m.longestLife() >= briefLife }

// updateCrashLoop opens a crash loop, and ends it once the gateway has lived clearly longer than it used to.
func (m *machine) updateCrashLoop(o observation, lim limits) {
	m.crashLoop = m.crashLoop || len(m.crashes) >= crashLoopLength
	if !m.steady() {
		return
	}
	enough := provenAfter
	if m.crashLoop {
		enough = m.probation(lim)
	}
	if o.at.Sub(m.process.servedAt) >= enough {
		m.crashLoop, m.crashes, m.unseenLife = false, nil, 0
	}
}

// configAtFault reports whether a manager is starting the gateway again and again on a config that is new.
func (m machine) configAtFault(e event, o observation) bool {
	// A gateway that serves or drains is never stopped for this. It will die again soon enough.
	if e != sawWaiting && e != sawStarting && (e != sawNoAnswer || m.process.served()) {
		return false
	}
	failedStarts, onThis := 0, 0
	for _, c := range slices.Backward(m.crashes) {
		if c.configHash != o.configHash {
			break
		}
		onThis++
		if !c.served && failedStarts == onThis-1 {
			failedStarts++
		}
	}
	return o.canUndoFailedStart && failedStarts >= 2 || o.canUndoCrash && onThis >= crashLoopLength && onThis == len(m.crashes)
}

// afterRestartEnded takes the outcome of a restart or a recovery into account.
func (m machine) afterRestartEnded(r record.Restart, at time.Time) machine {
	switch {
	case r.Outcome == record.RestartRolledBack:
		m.crashes, m.unseenLife = nil, 0 // they were another config's
	case r.Outcome == record.RestartCompleted && r.Recovery == nil:
		m.crashes, m.unseenLife, m.tries = nil, 0, 0
	case r.Outcome == record.RestartFailed && len(r.Starts) > 0 && !r.Starts[0].UnrelatedToConfig && m.process.startID != "":
		m.addCrash(crash{})
	}
	if r.Recovery != nil { // a daemon that has died since may have begun it
		m.outage.begin(gatewayDown, at, r.Task)
		m.outage.acted = true
	}
	if r.Recovery != nil && r.Outcome == record.RestartFailed && len(r.Starts) > 0 && !r.Starts[0].UnrelatedToConfig {
		m.outage.noteDeath(at, r.Reason)
	}
	return m
}
