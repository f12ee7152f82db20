package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"time"

	sqlite3 "modernc.org/sqlite/lib"
)

// Migrations apply in the order of their names, and a store's version is how
// many it has had. A released one is never edited.
//
//go:embed migrations/*.sql
var migrations embed.FS

func migrate(ctx context.Context, db *sql.DB) error {
	files, _ := fs.Glob(migrations, "migrations/*.sql") // the pattern is valid
	if version, err := checkVersion(db.QueryRowContext(ctx, "PRAGMA user_version"), len(files)); err != nil || version == len(files) {
		return err
	}
	if err := useWAL(ctx, db); err != nil {
		return err
	}
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	// Another process may have migrated while we waited for the lock.
	version, err := checkVersion(tx.QueryRowContext(ctx, "PRAGMA user_version"), len(files))
	if err != nil {
		return err
	}
	for _, file := range files[version:] {
		script, err := migrations.ReadFile(file)
		if err == nil {
			_, err = tx.ExecContext(ctx, string(script))
		}
		if err != nil {
			return fmt.Errorf("cannot apply %s: %w", file, err)
		}
	}
	if _, err := tx.ExecContext(ctx, fmt.Sprintf("PRAGMA user_version = %d", len(files))); err != nil {
		return err
	}
	return tx.Commit()
}

func checkVersion(row *sql.Row, known int) (version int, err error) {
	if err := row.Scan(&version); err != nil {
		return 0, err
	}
	if version > known || version < 0 {
		return 0, fmt.Errorf("%w (format %d; this one knows %d), so it is left untouched; upgrade clawsup", errNewer, version, known)
	}
	return version, nil
}

// useWAL switches the journal mode, which SQLite refuses at once, without its
// busy handler, when several processes create the store together.
func useWAL(ctx context.Context, db *sql.DB) (err error) {
	for range 250 {
		_, err = db.ExecContext(ctx, "PRAGMA journal_mode = WAL")
		if resultCode(err) != sqlite3.SQLITE_BUSY {
			break
		}
		time.Sleep(20 * time.Millisecond)
	}
	return err
}
