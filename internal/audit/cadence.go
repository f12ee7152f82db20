package audit

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/config"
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
)

// cadence decides when to audit. Its methods are pure.
type cadence struct {
	cfg      config.Audit
	openings []record.IncidentStart
	since    time.Time // when the watch began: nothing is known to have been quiet before
	last     time.Time // the latest checkpoint, or the start of the watch before the first
}

// plannedAudit is an audit that is planned. The zero value is none.
type plannedAudit struct {
	at      time.Time
	trigger record.Trigger
}

func readCadence(ctx context.Context, st *store.Store, cfg config.Audit, log record.AuditState, now time.Time) (cadence, error) {
	openings, err := st.IncidentStarts(ctx, now.Add(-densityWindow))
	return cadence{cfg: cfg, openings: openings, since: cmp.Or(log.Since, now), last: cmp.Or(log.Last.At, log.Since)}, err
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
	for _, o := range c.openings {
		if !o.At.After(t) {
			sum += weight(o.Severity) * math.Exp2(-float64(t.Sub(o.At))/float64(halfLife))
		}
	}
	return sum
}

func (c cadence) quiet(t time.Time) bool {
	return t.Sub(c.since) >= quietFor && !slices.ContainsFunc(c.openings, func(o record.IncidentStart) bool {
		return weight(o.Severity) > 0 && !o.At.After(t) && (o.Open || t.Sub(o.At) < quietFor)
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
	log, err := st.AuditState(ctx)
	if err != nil {
		return record.AuditStatus{}, err
	}
	c, err := readCadence(ctx, st, cfg, log, now)
	status := c.describe(now)
	status.Last = log.Last
	return status, err
}
