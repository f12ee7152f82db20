package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
)

// A record is kept whole, as JSON, beside the columns that queries need.

// encode returns a record as the text of a column.
func encode(record any) (string, error) {
	data, err := json.Marshal(record)
	return string(data), err
}

// scanRecord scans a row of a key, a record and any more columns. name, if set, returns the
// record's own copy of the key: one without it, such as "null", could never be saved over or ended.
func scanRecord[T any](rows *sql.Rows, c column, name func(*T) string, more ...any) (v T, err error) {
	var key string
	var data sql.RawBytes
	if err := scanKeyed(rows, &key, append([]any{&data}, more...)...); err != nil {
		return v, err
	}
	if json.Unmarshal(data, &v) != nil || name != nil && name(&v) == "" && key != "" {
		return v, &unreadable{c, key, string(data)}
	}
	return v, nil
}

// singleton reads the one record of this name. It is zero if none was saved.
func singleton[T any](ctx context.Context, r reader, name string) (T, error) {
	scan := func(rows *sql.Rows) (T, error) { return scanRecord[T](rows, singletonBody, nil) }
	v, err := first(collect(ctx, r, scan, "SELECT name, body FROM singletons WHERE name = ?", name))
	if errors.Is(err, ErrNotFound) {
		return v, nil
	}
	return v, err
}

func (t *Tx) saveSingleton(name string, record any) error {
	body, err := encode(record)
	if err != nil {
		return err
	}
	return t.exec("INSERT OR REPLACE INTO singletons (name, body) VALUES (?, ?)", name, body)
}
