package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

const auditLog = "audit_log"

// AuditState returns what the audits remember. It is zero before the first.
func (r reader) AuditState(ctx context.Context) (record.AuditState, error) {
	return singleton[record.AuditState](ctx, r, auditLog)
}

// EditAuditState saves what edit makes of the log.
func (t *Tx) EditAuditState(edit func(*record.AuditState)) error {
	log, err := t.AuditState(t.ctx)
	if err != nil {
		return err
	}
	edit(&log)
	return t.saveSingleton(auditLog, log)
}

// IncidentStarts returns the incidents that began since a time, and the older ones that are still open.
func (r reader) IncidentStarts(ctx context.Context, since time.Time) ([]record.IncidentStart, error) {
	starts, err := r.selectIncidentStarts(ctx, since)
	if err == nil || Unusable(err) {
		return starts, err
	}
	// SQL does not say which row it cannot read. Decoding finds it, and sets it aside.
	incidents, err := r.Incidents(ctx, time.Time{})
	starts = []record.IncidentStart{}
	for _, i := range incidents {
		if open := i.State == record.IncidentOpen; open || !i.OpenedAt.Before(since) {
			starts = append(starts, record.IncidentStart{At: i.OpenedAt, Severity: i.Severity, Open: open})
		}
	}
	return starts, err
}

func (r reader) selectIncidentStarts(ctx context.Context, since time.Time) ([]record.IncidentStart, error) {
	const columns = "SELECT id, opened_at, body ->> 'severity', state = 'open' FROM incidents "
	return collect(ctx, r, func(rows *sql.Rows) (o record.IncidentStart, err error) {
		var at int64
		err = scanKeyed(rows, new(string), number(incidentOpened, &at), &o.Severity, &o.Open)
		o.At = fromMillis(at)
		return o, err
	}, columns+"WHERE opened_at >= ?1 AND state != 'suspected' UNION ALL "+
		columns+"INDEXED BY incidents_unsettled WHERE NOT settled AND state = 'open' AND opened_at < ?1", millis(since))
}
