// Package store is clawsup's memory: one SQLite file that the daemon and the
// commands share. Writes happen in Update. Reads are methods of both Store and
// Tx. Each topic has a file here and a numbered migration.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

var (
	// ErrNotFound means that there is no such record.
	ErrNotFound = errors.New("no such record")
	// ErrCorrupt means that the file is damaged, or is not a store.
	ErrCorrupt = errors.New("the store is damaged")
)

// Store is an open store. It is safe for concurrent use.
type Store struct {
	reader
	path string
	pool *pool
	// writing queues this process's writers, which SQLite's busy handler would make sleep and poll.
	writing chan struct{}

	mu      sync.Mutex // guards changed
	changed chan struct{}
}

// Tx is one transaction. It is valid only inside Update.
type Tx struct {
	reader
	ctx context.Context
	tx  *sql.Tx
}

// reader carries the read methods.
type reader struct {
	q interface {
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	}
	// moveAside is the setAside of the Store or the Tx.
	moveAside func(context.Context, []*unreadable) (moved bool, err error)
}

// pool is the open database, which SetAside can replace under its readers.
type pool struct{ atomic.Pointer[sql.DB] }

func (p *pool) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return p.Load().QueryContext(ctx, query, args...)
}

// Open opens the store at path, creating or migrating it as needed.
// One that a newer release wrote is refused untouched.
func Open(ctx context.Context, path string) (*Store, error) {
	db, err := connect(ctx, path)
	if err != nil {
		return nil, err
	}
	return newStore(path, db), nil
}

func newStore(path string, db *sql.DB) *Store {
	s := &Store{path: path, pool: &pool{}, writing: make(chan struct{}, 1), changed: make(chan struct{})}
	s.pool.Store(db)
	s.reader = reader{s.pool, s.setAside}
	return s
}

func connect(ctx context.Context, path string) (*sql.DB, error) {
	// SQLite would make the file readable by all. It is not opened if it exists,
	// because closing any descriptor drops this process's locks on the file.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600); err == nil {
		_ = file.Close()
	}
	db, err := openLazily(path)
	if err == nil {
		if err = migrate(ctx, db); err != nil {
			_ = db.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", path, explain(err))
	}
	return db, nil
}

// openLazily touches nothing before the first query.
func openLazily(path string) (*sql.DB, error) {
	name := url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(5000)&_pragma=journal_size_limit(4194304)&_txlock=immediate"}
	db, err := sql.Open("sqlite", name.String())
	if err == nil {
		db.SetMaxOpenConns(4)
	}
	return db, err
}

// Close closes the store.
func (s *Store) Close() error { return s.pool.Load().Close() }

// Update runs change in one transaction, which is on disk when Update returns nil.
// change must not wait for the network or a process, nor use the Store itself.
func (s *Store) Update(ctx context.Context, change func(tx *Tx) error) error {
	select {
	case s.writing <- struct{}{}:
		defer func() { <-s.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	tx, err := s.pool.Load().BeginTx(ctx, nil)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", s.path, explain(err))
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	t := &Tx{ctx: ctx, tx: tx}
	t.reader = reader{tx, t.setAside}
	if err := change(t); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("cannot write %s: %w", s.path, explain(err))
	}
	s.Touch()
	return nil
}

// Changed returns a channel that is closed at the next Update or Touch.
// Take it before reading, so that no change is missed.
func (s *Store) Changed() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.changed
}

// Touch wakes those who wait on Changed. It is for changes made by another process.
func (s *Store) Touch() {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.changed)
	s.changed = make(chan struct{})
}

// Context returns the context of the transaction, for its reads.
func (t *Tx) Context() context.Context { return t.ctx }

// exec runs one statement.
func (t *Tx) exec(query string, args ...any) error {
	_, err := t.tx.ExecContext(t.ctx, query, args...)
	return explain(err)
}

// collect runs a query and scans each row. The result is never nil, so that it encodes as an array.
// Rows that are unreadable are set aside and the query runs again, since others may take their place in it.
func collect[T any](ctx context.Context, r reader, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	for {
		all, bad, err := scanAll(ctx, r, scan, query, args)
		if err != nil || len(bad) == 0 {
			return all, err
		}
		if moved, err := r.moveAside(ctx, bad); err != nil || !moved {
			return all, err
		}
	}
}

func scanAll[T any](ctx context.Context, r reader, scan func(*sql.Rows) (T, error), query string, args []any) ([]T, []*unreadable, error) {
	rows, err := r.q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, nil, explain(err)
	}
	defer rows.Close()
	all := []T{}
	var bad []*unreadable
	for rows.Next() {
		v, err := scan(rows)
		if row, ok := errors.AsType[*unreadable](err); ok {
			bad = append(bad, row)
			continue
		}
		if err != nil {
			return nil, nil, explain(err)
		}
		all = append(all, v)
	}
	return all, bad, explain(rows.Err())
}

// first returns the first result of collect, or ErrNotFound.
func first[T any](all []T, err error) (T, error) {
	if err == nil && len(all) > 0 {
		return all[0], nil
	}
	if err == nil {
		err = ErrNotFound
	}
	var none T
	return none, err
}

// scanValue scans a row of one column.
func scanValue[T any](rows *sql.Rows) (v T, err error) {
	err = rows.Scan(&v)
	return v, err
}

// explain adds the cause and the fix to the faults that an owner can mend.
func explain(err error) error {
	fault, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	switch fault.Code() & 0xff {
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

// millis is how a time is stored in a column. The zero time is 0.
func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func fromMillis(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms)
}
