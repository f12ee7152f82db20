package store

import (
	"errors"
	"fmt"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

var (
	// ErrNotFound means that there is no such record.
	ErrNotFound = errors.New("no such record")
	// ErrCorrupt means that the file is damaged, or is not a store.
	ErrCorrupt = errors.New("the store is damaged")
	errNewer   = errors.New("a newer release of clawsup wrote this store")
)

// resultCode returns SQLite's primary result code, or 0 if err is not from SQLite.
func resultCode(err error) int {
	if fault, ok := errors.AsType[*sqlite.Error](err); ok {
		return fault.Code() & 0xff
	}
	return 0
}

// Unusable reports whether err means that the store is full, locked, read-only or damaged.
func Unusable(err error) bool {
	switch resultCode(err) {
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_BUSY:
		return true
	}
	return errors.Is(err, ErrCorrupt)
}

// Busy reports whether err means only that others kept the store locked, so that waiting may help.
func Busy(err error) bool {
	return resultCode(err) == sqlite3.SQLITE_BUSY || resultCode(err) == sqlite3.SQLITE_PROTOCOL
}

// explain adds the cause and the fix to the errors that an owner can fix.
func explain(err error) error {
	switch resultCode(err) {
	case sqlite3.SQLITE_FULL:
		return fmt.Errorf("the disk is full; free some space (%w)", err)
	case sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN:
		return fmt.Errorf("the disk is full or not writable; free some space, and check the owner of clawsup's home (%w)", err)
	case sqlite3.SQLITE_READONLY:
		return fmt.Errorf("the store is read-only; check its owner and mode (%w)", err)
	case sqlite3.SQLITE_BUSY:
		return fmt.Errorf("another program keeps the store locked; close it (%w)", err)
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
		return fmt.Errorf("%w; the daemon sets it aside and starts a new one (%w)", ErrCorrupt, err)
	}
	return err
}
