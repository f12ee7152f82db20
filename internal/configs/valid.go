package configs

import (
	"context"
	"slices"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// maxValid is how many validations are remembered.
const maxValid = 10

func validationKey(setup record.Setup) string { return setup.Settings + " " + setup.Program }

// MarkValid remembers that the gateway accepts a setup, unless part of that cannot be seen.
func (h *History) MarkValid(ctx context.Context, setup record.Setup) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	valid := h.validLocked(ctx)
	if setup.Program == "" || slices.Contains(valid, validationKey(setup)) {
		return nil
	}
	h.valid = append([]string{validationKey(setup)}, valid[:min(len(valid), maxValid-1)]...)
	return h.store.Update(ctx, func(tx *store.Tx) error { return tx.SetValidSetups(h.valid) })
}

// IsValid reports whether MarkValid has remembered a setup.
func (h *History) IsValid(ctx context.Context, setup record.Setup) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Contains(h.validLocked(ctx), validationKey(setup))
}

func (h *History) validLocked(ctx context.Context) []string {
	if h.valid == nil {
		h.valid, _ = h.store.ValidSetups(ctx) // what cannot be read is validated again
	}
	return h.valid
}
