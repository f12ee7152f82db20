package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
)

// A record is kept whole, as JSON, beside the columns that queries need.

// encode returns a record as the text of a column.
func encode(record any) (string, error) {
	data, err := json.Marshal(record)
	return string(data), err
}

// scanJSON scans a row whose one column is a record.
func scanJSON[T any](rows *sql.Rows) (v T, err error) {
	var data []byte
	if err := rows.Scan(&data); err != nil {
		return v, err
	}
	if err := json.Unmarshal(data, &v); err != nil {
		return v, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return v, nil
}

// singleton reads the one record of this name. It is zero if none was saved.
func singleton[T any](ctx context.Context, r reader, name string) (T, error) {
	v, err := first(collect(ctx, r, scanJSON[T], "SELECT body FROM singletons WHERE name = ?", name))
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
