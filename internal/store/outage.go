package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"
)

// OpenUnusable returns the store that Open has found Unusable, for a daemon
// that must run all the same. Expect errors from it until it has been recovered.
func OpenUnusable(path string) (*Store, error) {
	db, err := openLazily(path)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	}
	return newStore(path, db), nil
}

// Recover readies a store that has failed with cause. A damaged one is renamed and replaced by an empty one, and its new name returned.
func (s *Store) Recover(ctx context.Context, cause error, now time.Time) (kept string, err error) {
	if !errors.Is(cause, ErrCorrupt) {
		return "", explain(migrate(ctx, s.db.Load()))
	}
	select {
	case s.writing <- struct{}{}:
		defer func() { <-s.writing }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	kept = s.path + ".corrupt-" + now.Format("20060102-150405.000")
	for _, suffix := range []string{"-wal", "-shm", ""} { // the journal goes with it, and nothing is deleted
		if err := os.Rename(s.path+suffix, kept+suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", fmt.Errorf("cannot set the damaged store aside: %w", err)
		}
	}
	db, err := connect(ctx, s.path)
	if err != nil {
		return kept, err
	}
	_ = s.db.Swap(db).Close() // it is damaged already
	s.NotifyChanged()
	return kept, nil
}

// OpenMemory opens an empty store that needs no disk, and ends with this process.
func OpenMemory(ctx context.Context) (*Store, error) {
	db, err := sql.Open("sqlite", "file::memory:?_pragma=temp_store(memory)")
	if err == nil {
		db.SetMaxOpenConns(1) // each connection would have a store of its own
		err = migrate(ctx, db)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open a store in memory: %w", err)
	}
	return newStore("memory", db), nil
}
