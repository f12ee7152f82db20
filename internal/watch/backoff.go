package watch

import (
	"slices"
	"time"
)

// nextRecovery is the earliest time that the back-off and the budget allow. It may be past.
func (m machine) nextRecovery(now time.Time, lim limits) (at time.Time) {
	window := lim.budget.BudgetWindow.Duration
	if n := len(m.recoveries); n > 0 && m.tries > 0 {
		at = m.recoveries[n-1].Add(min(lim.ProbeInterval.Duration<<min(m.tries, 20), window))
	}
	recent := slices.DeleteFunc(slices.Clone(m.recoveries), func(t time.Time) bool { return now.Sub(t) >= window })
	if n := len(recent) - lim.budget.Budget; n >= 0 && recent[n].Add(window).After(at) {
		at = recent[n].Add(window)
	}
	return at
}

// afterRecoveryBegan counts a recovery against the budget and the back-off.
func (m machine) afterRecoveryBegan(at time.Time, lim limits) machine {
	m.recoveries = append(slices.Clone(m.recoveries[max(len(m.recoveries)-lim.budget.Budget, 0):]), at)
	m.tries++
	m.outage.begin(gatewayDown, at, m.detail)
	m.outage.acted = true
	return m
}
