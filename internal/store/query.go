package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// reader carries the read methods, for both Store and Tx.
type reader struct {
	query func(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	// moveAside is the setAside of the Store or the Tx.
	moveAside func(context.Context, []*unreadable) (moved bool, err error)
}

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
	rows, err := r.query(ctx, query, args...)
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
	if err == nil && len(all) == 0 {
		err = ErrNotFound
	}
	return firstOrZero(all, err)
}

// firstOrZero returns the first result of collect, or the zero value if there is none.
func firstOrZero[T any](all []T, err error) (v T, _ error) {
	if err == nil && len(all) > 0 {
		v = all[0]
	}
	return v, err
}

// queryValue runs a query for one column of one row.
func queryValue[T any](ctx context.Context, r reader, query string, args ...any) (T, error) {
	return first(collect(ctx, r, scanValue[T], query, args...))
}

// scanValue scans a row of one column.
func scanValue[T any](rows *sql.Rows) (v T, err error) {
	err = rows.Scan(&v)
	return v, err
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
