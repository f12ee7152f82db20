package configs

import (
	"os"

	"github.com/google/renameio/v2"
)

// Replacement is a config that is written out and waits to take the place of the
// one on disk, so that a full disk shows before anything is stopped for it.
type Replacement struct {
	pending []*renameio.PendingFile
	remove  []string
}

// Prepare writes those files of a set that differ from the disk's. The caller must Close the replacement.
func Prepare(set Set) (r Replacement, _ error) {
	for _, file := range set.Outdated() {
		if file.Missing {
			r.remove = append(r.remove, file.Path)
			continue
		}
		pending, err := prepare(file.Path, file.Data, file.Mode)
		if err != nil {
			r.Close()
			return Replacement{}, err
		}
		r.pending = append(r.pending, pending)
	}
	return r, nil
}

// Commit puts each file in place, atomically and durably. After a kill between two, preparing the same set again finishes the work.
func (r Replacement) Commit() error {
	for _, path := range r.remove {
		if err := os.Remove(path); err != nil && !os.IsNotExist(err) {
			return err
		}
	}
	for _, pending := range r.pending {
		if err := commit(pending); err != nil {
			return err
		}
	}
	return nil
}

// Close discards what was not committed.
func (r Replacement) Close() {
	for _, pending := range r.pending {
		_ = pending.Cleanup()
	}
}
