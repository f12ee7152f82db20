package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// Unusable reports whether err means that the store is full, locked, read-only or damaged.
func Unusable(err error) bool {
	if fault, ok := errors.AsType[*sqlite.Error](err); ok {
		switch fault.Code() & 0xff {
		case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_BUSY:
			return true
		}
	}
	return errors.Is(err, ErrCorrupt)
}

// Busy reports whether err means only that others kept the store locked, so that waiting may help.
func Busy(err error) bool {
	fault, ok := errors.AsType[*sqlite.Error](err)
	return ok && (fault.Code()&0xff == sqlite3.SQLITE_BUSY || fault.Code()&0xff == sqlite3.SQLITE_PROTOCOL)
}

// OpenUnusable returns the store that Open has found Unusable, for a daemon
// that must run all the same. Expect errors from it until Mend succeeds.
func OpenUnusable(path string) (*Store, error) {
	db, err := openLazily(path)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	}
	return newStore(path, db), nil
}

// Mend readies a store that has failed with cause. A damaged one is set aside, and its new name returned.
func (s *Store) Mend(ctx context.Context, cause error, now time.Time) (kept string, err error) {
	if errors.Is(cause, ErrCorrupt) {
		return s.Renew(ctx, now)
	}
	return "", explain(migrate(ctx, s.pool.Load()))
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
