package audit

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

const (
	halfLife = 6 * time.Hour
	// denseThreshold is the density from which audits are added. One error alone does not reach it.
	denseThreshold = 5.0
	// extraGap is the least time between an added audit and any other.
	extraGap = time.Hour
	// quietFor is how long nothing must have gone wrong before audits are dropped.
	quietFor = 48 * time.Hour
	// densityWindow is how far back incidents are read. An older one weighs a millionth.
	densityWindow = 20 * halfLife
	// clockStep is how far the clock must go back for the cursor to follow it.
	clockStep = time.Minute
	// longestAbsence bounds the search for missed times, so that a clock which jumps by years costs little.
	longestAbsence = 31 * 24 * time.Hour
)

// cadence decides when to audit. Its methods are pure.
type cadence struct {
	cfg    config.Audit
	starts []record.IncidentStart
	since  time.Time // when the watch began: nothing is known to have been quiet before
	last   time.Time // the latest checkpoint, or the start of the watch before the first
}

// plannedAudit is an audit that is planned. The zero value is none.
type plannedAudit struct {
	at      time.Time
	trigger record.Trigger
}

func readCadence(ctx context.Context, st *store.Store, cfg config.Audit, state record.AuditState, now time.Time) (cadence, error) {
	starts, err := st.IncidentStarts(ctx, now.Add(-densityWindow))
	return cadence{cfg: cfg, starts: starts, since: cmp.Or(state.Since, now), last: cmp.Or(state.Last.At, state.Since)}, err
}

func weight(s record.Severity) float64 {
	switch s {
	case record.SeverityError:
		return 3
	case record.SeverityWarning:
		return 1
	}
	return 0
}

// density sums the incidents opened up to t, by weight, halving each for every halfLife of its age.
func (c cadence) density(t time.Time) (sum float64) {
	for _, s := range c.starts {
		if !s.At.After(t) {
			sum += weight(s.Severity) * math.Exp2(-float64(t.Sub(s.At))/float64(halfLife))
		}
	}
	return sum
}

func (c cadence) quiet(t time.Time) bool {
	return t.Sub(c.since) >= quietFor && !slices.ContainsFunc(c.starts, func(s record.IncidentStart) bool {
		return weight(s.Severity) > 0 && !s.At.After(t) && (s.Open || t.Sub(s.At) < quietFor)
	})
}

// nextFixed returns the first fixed time after t, or zero if there are none.
// Every second one is dropped when all is quiet, but never the day's first or last.
func (c cadence) nextFixed(t time.Time) (at time.Time, dropped bool) {
	for days := range 2 {
		times := c.cfg.TimesOn(t, days)
		for i, at := range times {
			if at.After(t) {
				return at, c.cfg.Adaptive && i%2 == 1 && i < len(times)-1 && c.quiet(at)
			}
		}
	}
	return time.Time{}, false
}

// nextKept is nextFixed without the dropped ones.
func (c cadence) nextKept(t time.Time) time.Time {
	at, dropped := c.nextFixed(t)
	for dropped {
		at, dropped = c.nextFixed(at)
	}
	return at
}

// next returns the first audit from now on, if no further incident opens.
func (c cadence) next(now time.Time) plannedAudit {
	fixed := c.nextKept(now)
	if fixed.IsZero() {
		return plannedAudit{}
	}
	extra := now
	if rested := c.last.Add(extraGap); rested.After(now) && !c.last.After(now) { // unless the clock was set back
		extra = rested
	}
	if c.cfg.Adaptive && fixed.Sub(extra) >= extraGap && c.density(extra) >= denseThreshold {
		return plannedAudit{extra, record.TriggerExtra}
	}
	return plannedAudit{fixed, record.TriggerScheduled}
}

// describe says when the next audit is, and why.
func (c cadence) describe(now time.Time) record.AuditStatus {
	next := c.next(now)
	status := record.AuditStatus{NextAt: next.at, Why: "a fixed time", Density: math.Round(c.density(now)*100) / 100}
	switch first, dropped := c.nextFixed(now); {
	case next.at.IsZero():
		status.Why = "audit.times is empty"
	case next.trigger == record.TriggerExtra:
		status.Why = fmt.Sprintf("added because incident density is %.1f, and the threshold is %.0f", status.Density, denseThreshold)
	case dropped:
		status.Why = "a fixed time; " + first.Format("15:04") + " is dropped after two quiet days"
	}
	return status
}

// Status says what the latest audit found, and when the next is and why.
func Status(ctx context.Context, st *store.Store, cfg config.Audit, now time.Time) (record.AuditStatus, error) {
	state, err := st.AuditState(ctx)
	if err != nil {
		return record.AuditStatus{}, err
	}
	c, err := readCadence(ctx, st, cfg, state, now)
	status := c.describe(now)
	status.Last = state.Last
	return status, err
}

// Plan is what the daemon should do about audits now.
type Plan struct {
	// Trigger is set when an audit is due.
	Trigger record.Trigger
	// Missed is set when fixed times have passed without one.
	Missed *incident.Report
	// Next is when to ask again if the store and the config stay as they are. Zero is never.
	Next time.Time
}

// Due works out the plan. An audit stays due until it is written, and however
// many were missed, one is made in their place.
func Due(ctx context.Context, st *store.Store, cfg config.Audit, now time.Time) (Plan, error) {
	state, err := st.AuditState(ctx)
	if err != nil {
		return Plan{}, err
	}
	c, err := readCadence(ctx, st, cfg, state, now)
	if err != nil {
		return Plan{}, err
	}
	schedule := fmt.Sprintf("%q %q", cfg.Times, cfg.Timezone)
	// No audit is due for the time before the watch began, or before the times were changed.
	restart := state.Schedule != schedule || state.Cursor.Sub(now) > clockStep
	if restart {
		state.Cursor = now
	}
	plan := c.plan(state.Cursor, now)
	// A time that was dropped must not turn out to be missed when an incident is dated back.
	passed, _ := c.nextFixed(state.Cursor)
	if restart || plan.Trigger == "" && !passed.IsZero() && !passed.After(now) {
		err = st.Update(ctx, func(tx *store.Tx) error {
			return tx.EditAuditState(func(state *record.AuditState) {
				state.Since, state.Schedule, state.Cursor = cmp.Or(state.Since, now), schedule, now
			})
		})
	}
	return plan, err
}

// plan decides about the fixed times in (cursor, now], and otherwise about an added audit.
func (c cadence) plan(cursor, now time.Time) Plan {
	if floor := now.Add(-longestAbsence); cursor.Before(floor) {
		cursor = floor
	}
	var plan Plan
	var missed []time.Time
	for at := c.nextKept(cursor); !at.IsZero() && !at.After(now); at = c.nextKept(at) {
		if now.Sub(at) > c.cfg.Grace.Duration {
			missed = append(missed, at)
		}
		plan.Trigger = record.TriggerScheduled
	}
	if len(missed) > 0 {
		plan.Trigger, plan.Missed = record.TriggerLate, &incident.Report{
			Subject: Subject,
			Detail: fmt.Sprintf("The machine was asleep, or clawsup was not running. That cost %s, from %s on.",
				english.Plural(len(missed), "audit", ""), missed[0].Format("Jan 2 15:04")),
			Action: "writes one now",
		}
	}
	next := c.next(now)
	if plan.Trigger == "" && next.trigger == record.TriggerExtra && !next.at.After(now) {
		plan.Trigger = record.TriggerExtra
	}
	plan.Next, _ = c.nextFixed(now)
	if next.at.Before(plan.Next) {
		plan.Next = next.at
	}
	return plan
}
