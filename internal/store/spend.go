package store

import (
	"context"

	"github.com/clawsup/clawsup/internal/record"
)

// Spend returns the ledger of the agent's tokens. It is zero until clawsup has looked.
func (r reader) Spend(ctx context.Context) (record.Spend, error) {
	return singleton[record.Spend](ctx, r, "spend")
}

// SaveSpend saves the ledger, and counts the tokens that have been added to it since it was last saved.
func (t *Tx) SaveSpend(s record.Spend, added int64) error {
	if err := t.saveSingleton("spend", s); err != nil {
		return err
	}
	return t.Count(record.NewSeries("agent_tokens_total"), float64(added))
}
