package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// keptRestarts bounds the history of restarts.
const keptRestarts = 1000

const selectRestarts = "SELECT id, body, started_at FROM restarts "

// SaveRestart adds a restart, or replaces the one with its id.
func (t *Tx) SaveRestart(r record.Restart) error {
	var started time.Time
	if len(r.Starts) > 0 && r.SharedWith == "" {
		started = r.Starts[0].At
	}
	if err := t.exec(`INSERT INTO restarts (id, created_at, started_at, recovery, open, body) VALUES (?, ?, ?, ?, ?, ?)
		ON CONFLICT (id) DO UPDATE SET started_at = excluded.started_at, open = excluded.open, body = excluded.body`,
		r.ID, millis(r.CreatedAt), millis(started), r.Recovery != nil, r.Open(), asJSON{r}); err != nil {
		return err
	}
	// A flood of refusals must not push out what the budget counts.
	return t.exec(`DELETE FROM restarts WHERE NOT open AND started_at < ? AND seq <= (SELECT max(seq) - ? FROM restarts)`,
		millis(r.CreatedAt.Add(-24*time.Hour)), keptRestarts)
}

// Restart returns one restart, or ErrNotFound.
func (r reader) Restart(ctx context.Context, id string) (record.Restart, error) {
	return first(collect(ctx, r, scanRestart, selectRestarts+"WHERE id = ?", id))
}

// Restarts returns up to limit restarts asked for since a time, newest first.
func (r reader) Restarts(ctx context.Context, since time.Time, limit int) ([]record.Restart, error) {
	return collect(ctx, r, scanRestart,
		selectRestarts+"WHERE created_at >= ? ORDER BY seq DESC LIMIT ?", millis(since), limit)
}

// PastRestarts returns a part of all the restarts, newest first.
func (r reader) PastRestarts(ctx context.Context, offset, limit int) ([]record.Restart, error) {
	return collect(ctx, r, scanRestart, selectRestarts+"ORDER BY seq DESC LIMIT ? OFFSET ?", limit, offset)
}

// OpenRestarts returns the restarts that have not ended or still have a turn or a message to send, oldest first.
func (r reader) OpenRestarts(ctx context.Context) ([]record.Restart, error) {
	return collect(ctx, r, scanRestart, selectRestarts+"WHERE open ORDER BY seq")
}

// LastRequestedRestart returns the restart that last restarted the gateway on request, or ErrNotFound.
func (r reader) LastRequestedRestart(ctx context.Context) (record.Restart, error) {
	return first(collect(ctx, r, scanRestart,
		selectRestarts+"WHERE recovery = 0 AND started_at > 0 ORDER BY started_at DESC LIMIT 1"))
}

// RestartTimes returns when the gateway was restarted between two times, on
// request or for recovery, oldest first. Requests that shared a restart count once.
func (r reader) RestartTimes(ctx context.Context, recovery bool, from, to time.Time) ([]time.Time, error) {
	return collect(ctx, r, func(rows *sql.Rows) (time.Time, error) {
		var ms int64
		err := scanKeyed(rows, new(string), number(restartStart, &ms))
		return fromMillis(ms), err
	}, `SELECT id, started_at FROM restarts WHERE recovery = ? AND started_at > ? AND (started_at <= ? OR typeof(started_at) != 'integer')
		ORDER BY started_at`, recovery, millis(from), millis(to))
}

// GoodConfigs returns the gateway configs known to be good, newest first.
func (r reader) GoodConfigs(ctx context.Context) ([]record.GoodConfig, error) {
	return singleton[[]record.GoodConfig](ctx, r, "good_configs")
}

// SetGoodConfigs replaces the list of good configs.
func (t *Tx) SetGoodConfigs(configs []record.GoodConfig) error {
	return t.saveSingleton("good_configs", configs)
}

func scanRestart(rows *sql.Rows) (record.Restart, error) {
	return scanRecord(rows, restartBody, func(r *record.Restart) string { return r.ID }, number(restartStart, new(int64)))
}
