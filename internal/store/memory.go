package store

import (
	"context"
	"database/sql"
	"fmt"
)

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
