package audit

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

const (
	// clockStep is how far the clock must go back for the cursor to follow it.
	clockStep = time.Minute
	// longestAbsence bounds the search for missed times, so that a clock which jumps by years costs little.
	longestAbsence = 31 * 24 * time.Hour
)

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
	log, err := st.AuditState(ctx)
	if err != nil {
		return Plan{}, err
	}
	c, err := readCadence(ctx, st, cfg, log, now)
	if err != nil {
		return Plan{}, err
	}
	terms := fmt.Sprintf("%q %q", cfg.Times, cfg.Timezone)
	// No audit is due for the time before the watch began, or before the times were changed.
	restart := log.Schedule != terms || log.Cursor.Sub(now) > clockStep
	if restart {
		log.Cursor = now
	}
	plan := c.plan(log.Cursor, now)
	// A time that was dropped must not turn out to be missed when an incident is dated back.
	passed, _ := c.nextFixed(log.Cursor)
	if restart || plan.Trigger == "" && !passed.IsZero() && !passed.After(now) {
		err = st.Update(ctx, func(tx *store.Tx) error {
			return tx.EditAuditState(func(log *record.AuditState) {
				log.Since, log.Schedule, log.Cursor = cmp.Or(log.Since, now), terms, now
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
			Detail: fmt.Sprintf("The machine was asleep or clawsup was not running for %s, from the one of %s on.",
				english.Plural(len(missed), "audit", ""), missed[0].Format("Jan 2 15:04")),
			Action: "writes a checkpoint now",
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
