package store

import "context"

const validSetups = "valid_setups"

// ValidSetups returns the digests of the setups that the gateway is known to accept, newest first.
func (r reader) ValidSetups(ctx context.Context) ([]string, error) {
	return singleton[[]string](ctx, r, validSetups)
}

// SetValidSetups replaces the list of valid setups.
func (t *Tx) SetValidSetups(digests []string) error { return t.saveSingleton(validSetups, digests) }
