package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
)

// asJSON is a query argument that is stored as JSON text. A record is kept whole that way, beside the columns that queries need.
type asJSON struct{ value any }

// Value implements driver.Valuer.
func (a asJSON) Value() (driver.Value, error) {
	data, err := json.Marshal(a.value)
	return string(data), err
}

// scanRecord scans a row of a key, a record and any more columns. keyOf, if set, returns the record's own copy of the key.
// A record without one, such as "null", counts as unreadable, because it could never be saved over or ended.
func scanRecord[T any](rows *sql.Rows, c column, keyOf func(*T) string, more ...any) (v T, err error) {
	var key string
	var data sql.RawBytes
	if err := scanKeyed(rows, &key, append([]any{&data}, more...)...); err != nil {
		return v, err
	}
	if json.Unmarshal(data, &v) != nil || keyOf != nil && keyOf(&v) == "" && key != "" {
		return v, &unreadable{c, key, string(data)}
	}
	return v, nil
}

// singleton reads the one record of this name. It is zero if none was saved.
func singleton[T any](ctx context.Context, r reader, name string) (T, error) {
	scan := func(rows *sql.Rows) (T, error) { return scanRecord[T](rows, singletonBody, nil) }
	return firstOrZero(collect(ctx, r, scan, "SELECT name, body FROM singletons WHERE name = ?", name))
}

func (t *Tx) saveSingleton(name string, record any) error {
	return t.exec("INSERT OR REPLACE INTO singletons (name, body) VALUES (?, ?)", name, asJSON{record})
}
