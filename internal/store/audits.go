package store

import (
	"context"

	"github.com/clawsup/clawsup/internal/record"
)

const auditState = "audit_log"

// AuditState returns what the audits remember. It is zero before the first.
func (r reader) AuditState(ctx context.Context) (record.AuditState, error) {
	return singleton[record.AuditState](ctx, r, auditState)
}

// EditAuditState saves what edit makes of the state.
func (t *Tx) EditAuditState(edit func(*record.AuditState)) error {
	state, err := t.AuditState(t.ctx)
	if err != nil {
		return err
	}
	edit(&state)
	return t.saveSingleton(auditState, state)
}
