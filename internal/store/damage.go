package store

import "context"

// JobsDamage returns the gateway's words for the damage that last kept its jobs from being read. It is empty once they are read again.
func (r reader) JobsDamage(ctx context.Context) (string, error) {
	return singleton[string](ctx, r, "jobs_damage")
}

// SetJobsDamage replaces them.
func (t *Tx) SetJobsDamage(text string) error { return t.saveSingleton("jobs_damage", text) }
