package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

const auditLog = "audit_log"

// AuditLog returns what the audits remember. It is zero before the first.
func (r reader) AuditLog(ctx context.Context) (record.AuditLog, error) {
	return singleton[record.AuditLog](ctx, r, auditLog)
}

// EditAuditLog saves what edit makes of the log.
func (t *Tx) EditAuditLog(edit func(*record.AuditLog)) error {
	log, err := t.AuditLog(t.ctx)
	if err != nil {
		return err
	}
	edit(&log)
	return t.saveSingleton(auditLog, log)
}

// Openings returns the incidents that began since a time, and the older ones that are still open.
func (r reader) Openings(ctx context.Context, since time.Time) ([]record.Opening, error) {
	starts, err := r.selectIncidentStarts(ctx, since)
	if err == nil || Unusable(err) {
		return starts, err
	}
	// SQL does not say which row it cannot read. Decoding finds it, and sets it aside.
	incidents, err := r.Incidents(ctx, time.Time{})
	starts = []record.Opening{}
	for _, i := range incidents {
		if open := i.State == record.IncidentOpen; open || !i.OpenedAt.Before(since) {
			starts = append(starts, record.Opening{At: i.OpenedAt, Severity: i.Severity, Open: open})
		}
	}
	return starts, err
}

func (r reader) selectIncidentStarts(ctx context.Context, since time.Time) ([]record.Opening, error) {
	const columns = "SELECT id, opened_at, body ->> 'severity', state = 'open' FROM incidents "
	return collect(ctx, r, func(rows *sql.Rows) (o record.Opening, err error) {
		var at int64
		err = scanKeyed(rows, new(string), number(incidentOpened, &at), &o.Severity, &o.Open)
		o.At = fromMillis(at)
		return o, err
	}, columns+"WHERE opened_at >= ?1 AND state != 'suspected' UNION ALL "+
		columns+"INDEXED BY incidents_unsettled WHERE NOT settled AND state = 'open' AND opened_at < ?1", millis(since))
}
