package ops

import (
	"context"
	"errors"
	"time"

	"github.com/clawsup/clawsup/internal/audit"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// auditDoctorLimit bounds doctor's share of an audit.
const auditDoctorLimit = time.Minute

// Auditor returns the auditor for cfg.
func (l *Local) Auditor(cfg *config.Config) audit.Auditor {
	return audit.Auditor{Home: l.Home, Config: cfg, Store: l.Store, Incidents: l.Tracker(), Mask: l.Gateways.Mask}
}

// AuditFindings leaves out OpenClaw's validator, so that an audit starts no Node process.
func (l *Local) AuditFindings(ctx context.Context, cfg *config.Config) []record.Finding {
	ctx, cancel := context.WithTimeout(ctx, auditDoctorLimit)
	defer cancel()
	return Client{Home: l.Home}.Diagnose(ctx, cfg, Checks{})
}

// Audit writes a checkpoint now, with or without a daemon, sends its summary and waits for its review.
func (c Client) Audit(ctx context.Context, cfg *config.Config) (audit.Report, error) {
	return withStore(ctx, c, func(st *store.Store) (audit.Report, error) {
		l := c.local(ctx, cfg, st)
		findings := l.AuditFindings(ctx, cfg)
		status, err := c.Status(ctx)
		if err != nil {
			status.Warnings = append(status.Warnings, err.Error())
		}
		auditor := l.Auditor(cfg)
		report, err := auditor.Write(ctx, audit.Observation{Doctor: findings, Status: status}, record.TriggerManual)
		if ctx.Err() != nil {
			return report, errors.New("the audit was interrupted")
		}
		if err != nil {
			// If the store cannot take the incident either, the caller's error is all that there is.
			_ = auditor.Incidents.Set(ctx, st, incident.AuditFailed, true, incident.ReportOf(audit.Subject, err), time.Now())
		}
		if err := errors.Join(err, c.deliver(ctx, l)); err != nil {
			return report, err
		}
		return auditor.Review(ctx, report)
	})
}
