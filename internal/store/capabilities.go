package store

import (
	"context"

	"github.com/clawsup/clawsup/internal/record"
)

// Capabilities returns the gateway's channels, plugins and agents that have been seen to work.
func (r reader) Capabilities(ctx context.Context) (record.Capabilities, error) {
	return singleton[record.Capabilities](ctx, r, "capabilities")
}

// SetCapabilities replaces them.
func (t *Tx) SetCapabilities(c record.Capabilities) error { return t.saveSingleton("capabilities", c) }
