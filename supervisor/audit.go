package supervisor

import (
	"context"
	"sync"
	"time"

	"github.com/clawsup/clawsup/internal/audit"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	// auditTick is how often the clock is looked at, and a changed store read. A timer alone would stand still in sleep.
	auditTick = 15 * time.Second
	// The wait after an audit has failed doubles from the first of these to the second.
	auditRetry, auditRetryLimit = time.Minute, time.Hour
	// auditLimit covers doctor, and the wait for an audit that a command is writing.
	auditLimit = 5 * time.Minute
)

func (d *daemon) writeAudits(ctx context.Context, h *loop.Heartbeat) error {
	var reviews sync.WaitGroup
	defer reviews.Wait()
	var retry time.Duration // 0 unless the last attempt failed
	for ctx.Err() == nil {
		cfg, reloaded := d.Config.Watch()
		changed := d.Store.Changed()
		plan, err := audit.Due(ctx, d.Store, cfg.Audit, time.Now().Round(0))
		d.logError("plan the audits", err)
		switch {
		case err != nil:
			h.Sleep(ctx, auditTick, reloaded)
		case plan.Trigger == "":
			retry = 0
			h.Idle()
			awaitPlan(ctx, plan.Next, changed, reloaded)
			h.Beat()
		default:
			if plan.Missed != nil && retry == 0 { // one that keeps failing is not missed as well
				d.Incidents.Set(ctx, incident.AuditMissed, true, *plan.Missed)
			}
			h.Allow(auditLimit)
			if !d.auditNow(ctx, cfg, plan.Trigger, &reviews) {
				retry = min(max(2*retry, auditRetry), auditRetryLimit)
				h.Sleep(ctx, min(retry, max(time.Until(plan.Next), auditRetry)), reloaded)
			}
		}
	}
	return nil
}

// awaitPlan waits, without reading anything, until next has come (zero is never) or the plan may have changed.
func awaitPlan(ctx context.Context, next time.Time, changed, reloaded <-chan struct{}) {
	for next.IsZero() || time.Now().Round(0).Before(next) {
		loop.Sleep(ctx, min(auditTick, loop.Until(next)), reloaded)
		if ctx.Err() != nil || loop.Ready(changed) || loop.Ready(reloaded) {
			return
		}
	}
}

// auditNow writes a checkpoint, and leaves its review running, so that a slow reviewer holds up no later audit.
func (d *daemon) auditNow(ctx context.Context, cfg *config.Config, trigger record.Trigger, reviews *sync.WaitGroup) (written bool) {
	auditor := d.Auditor(cfg)
	report, err := auditor.Write(ctx, audit.Observation{Doctor: d.AuditFindings(ctx, cfg), Status: d.status(ctx)}, trigger)
	d.logError("write the audit", err)
	if ctx.Err() != nil {
		return false
	}
	d.Incidents.Set(ctx, incident.AuditFailed, err != nil, incident.ReportOf(audit.Subject, err))
	if err != nil {
		return false
	}
	reviews.Go(func() {
		_, err := auditor.Review(ctx, report)
		d.logError("add the review to the audit", err)
	})
	return true
}
