package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"
)

// SetAside renames the damaged store at path, with its journal, and returns the new name. Nothing is deleted.
func SetAside(path string, now time.Time) (string, error) {
	kept := path + ".corrupt-" + now.Format("20060102-150405.000")
	for _, suffix := range []string{"-wal", "-shm", ""} {
		if err := os.Rename(path+suffix, kept+suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", fmt.Errorf("cannot set the damaged store aside: %w", err)
		}
	}
	return kept, nil
}

// Renew sets the store's file aside and carries on with an empty one. It returns the old file's new name.
func (s *Store) Renew(ctx context.Context, now time.Time) (string, error) {
	select {
	case s.writing <- struct{}{}:
		defer func() { <-s.writing }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	kept, err := SetAside(s.path, now)
	if err != nil {
		return "", err
	}
	db, err := connect(ctx, s.path)
	if err != nil {
		return kept, err
	}
	_ = s.pool.Swap(db).Close() // it is damaged already
	s.Touch()
	return kept, nil
}
