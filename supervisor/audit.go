package supervisor

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/clawsup/clawsup/internal/audit"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

const (
	// auditTick is how often the clock is looked at, and a changed store read. A timer alone would stand still in sleep.
	auditTick = 15 * time.Second
	// The wait after an audit has failed doubles from the first of these to the second.
	auditRetry, auditRetryLimit = time.Minute, time.Hour
	// auditDoctorLimit bounds doctor's share of an audit.
	auditDoctorLimit = time.Minute
	// auditLimit covers doctor, and the wait for an audit that a command is writing.
	auditLimit = 5 * time.Minute
)

func (d *daemon) auditPart() part {
	return part{
		loops: []loop{{"audit", d.keepAuditing}},
		report: func(ctx context.Context, status *record.Status) (err error) {
			status.Audit, err = audit.Status(ctx, d.store, d.config.get().Audit, status.Time)
			return err
		},
	}
}

func (d *daemon) keepAuditing(ctx context.Context, h *heartbeat) error {
	var reviews sync.WaitGroup
	defer reviews.Wait()
	var retry time.Duration // 0 unless the last attempt failed
	for ctx.Err() == nil {
		cfg, reloaded := d.config.watch()
		changed := d.store.Changed()
		plan, err := audit.Due(ctx, d.store, cfg.Audit, time.Now().Round(0))
		d.fault("plan the audits", err)
		switch {
		case err != nil:
			h.rest(ctx, auditTick, reloaded)
		case plan.Trigger == "":
			retry = 0
			h.idle()
			awaitPlan(ctx, plan.Next, changed, reloaded)
			h.beat()
		default:
			if plan.Missed != nil && retry == 0 { // one that keeps failing is not missed as well
				d.report(ctx, incident.AuditMissed, true, *plan.Missed)
			}
			h.allow(auditLimit)
			if !d.auditNow(ctx, cfg, plan.Trigger, &reviews) {
				retry = min(max(2*retry, auditRetry), auditRetryLimit)
				h.rest(ctx, min(retry, max(time.Until(plan.Next), auditRetry)), reloaded)
			}
		}
	}
	return nil
}

// awaitPlan waits, without reading anything, until next has come (zero is never) or the plan may have changed.
func awaitPlan(ctx context.Context, next time.Time, changed, reloaded <-chan struct{}) {
	for next.IsZero() || time.Now().Round(0).Before(next) {
		wait := auditTick
		if !next.IsZero() {
			wait = min(wait, time.Until(next))
		}
		rest(ctx, wait, reloaded)
		select {
		case <-ctx.Done():
		case <-changed:
		case <-reloaded:
		default:
			continue
		}
		return
	}
}

// auditNow writes a checkpoint, and leaves its review running, so that a slow reviewer holds up no later audit.
func (d *daemon) auditNow(ctx context.Context, cfg *config.Config, trigger record.Trigger, reviews *sync.WaitGroup) (written bool) {
	auditor := d.auditor(cfg)
	report, err := auditor.Write(ctx, d.scene(ctx, cfg, d.status), trigger)
	if d.fault("write the audit", err); ctx.Err() != nil {
		return false
	}
	if d.report(ctx, incident.AuditFailed, err != nil, auditFailure(err)); err != nil {
		return false
	}
	reviews.Go(func() {
		_, err := auditor.Review(ctx, report)
		d.fault("add the review to the audit", err)
	})
	return true
}

func auditFailure(err error) incident.Report {
	report := incident.Report{Subject: audit.Subject}
	if err != nil {
		report.Detail = err.Error()
	}
	return report
}

func (d *daemon) auditor(cfg *config.Config) audit.Auditor {
	return audit.Auditor{Home: d.Home, Config: cfg, Store: d.store, Incidents: Tracker(d.Home, cfg), Mask: d.mask}
}

// scene leaves out OpenClaw's validator, so that an audit starts no Node process.
func (d *daemon) scene(ctx context.Context, cfg *config.Config, status func(context.Context) record.Status) audit.Scene {
	limited, cancel := context.WithTimeout(ctx, auditDoctorLimit)
	defer cancel()
	return audit.Scene{Doctor: Diagnose(limited, d.Home, cfg, Checks{}), Status: status(ctx)}
}

// Audit writes a checkpoint now, with or without a daemon, sends its summary and waits for its review.
func Audit(ctx context.Context, options Options, cfg *config.Config, st *store.Store) (audit.Report, error) {
	d := newDaemon(options, cfg, st)
	d.refreshGateway(ctx) // for its secrets
	auditor := d.auditor(cfg)
	report, err := auditor.Write(ctx, d.scene(ctx, cfg, func(ctx context.Context) record.Status {
		status, err := Status(ctx, options)
		if err != nil {
			status.Warnings = append(status.Warnings, err.Error())
		}
		return status
	}), record.TriggerManual)
	if ctx.Err() != nil {
		return report, errors.New("the audit was interrupted")
	}
	if err != nil {
		// If the store cannot take the incident either, the caller's error is all that there is.
		_ = auditor.Incidents.Set(ctx, st, incident.AuditFailed, true, auditFailure(err), time.Now())
	}
	sending, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if err = errors.Join(err, Deliver(sending, options, cfg, st)); err != nil {
		return report, err
	}
	return auditor.Review(ctx, report)
}
