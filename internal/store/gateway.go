package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// The timeline is kept for this long, and to this many changes of state.
const (
	timelineAge    = 31 * 24 * time.Hour
	timelineLength = 20_000
)

// RecordGatewayState records that the gateway has been in a state since at. An empty state means unwatched.
func (t *Tx) RecordGatewayState(state record.GatewayState, at time.Time) error {
	if err := t.exec(`INSERT INTO gateway_states (at, state) SELECT ?1, ?2
		WHERE ?2 IS NOT (SELECT state FROM gateway_states ORDER BY seq DESC LIMIT 1)`, millis(at), state); err != nil {
		return err
	}
	// The last row before the cutoff stays, because it gives the state in which the kept period begins.
	return t.exec(`DELETE FROM gateway_states WHERE seq < max(
		coalesce((SELECT seq - 1 FROM gateway_states WHERE at >= ? ORDER BY seq LIMIT 1), 0),
		(SELECT max(seq) FROM gateway_states) - ?)`, millis(at.Add(-timelineAge)), timelineLength)
}

// Timeline returns the gateway's states from one time to another, oldest first and without gaps.
func (r reader) Timeline(ctx context.Context, from, to time.Time) ([]record.StateSpan, error) {
	changes, err := collect(ctx, r, func(rows *sql.Rows) (s record.StateSpan, err error) {
		var at int64
		err = scanKeyed(rows, new(string), number(stateTime, &at), &s.State)
		s.From = fromMillis(at)
		return s, err
	}, `SELECT seq, at, state FROM gateway_states WHERE (at < ?2 OR typeof(at) != 'integer')
		AND seq >= coalesce((SELECT max(seq) FROM gateway_states WHERE at <= ?1), 0) ORDER BY seq`, millis(from), millis(to))
	spans := []record.StateSpan{{From: from, To: to}}
	for _, change := range changes {
		if last := &spans[len(spans)-1]; change.From.After(last.From) {
			last.To = change.From
			spans = append(spans, record.StateSpan{State: change.State, From: change.From, To: to})
		} else {
			last.State = change.State // it began earlier, or the clock was set back
		}
	}
	return spans, err
}

// Pause returns the pause that was last asked for, which may have run out. It is nil if there is none.
func (r reader) Pause(ctx context.Context) (*record.Pause, error) {
	return singleton[*record.Pause](ctx, r, "pause")
}

// SetPause saves a pause, or ends it with nil.
func (t *Tx) SetPause(p *record.Pause) error { return t.saveSingleton("pause", p) }
