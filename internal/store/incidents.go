package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// MaxIncidents bounds the history. An incident that is not settled is always kept.
const MaxIncidents = 5000

// storedIncident includes the track, which reports leave out.
type storedIncident struct {
	record.Incident
	Track record.IncidentTrack `json:"track"`
}

// SaveIncident adds an incident, or replaces the one with its id.
func (t *Tx) SaveIncident(i record.Incident) error {
	err := t.exec(`INSERT INTO incidents (id, code, subject, state, settled, opened_at, resolved_at, body) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (id) DO UPDATE SET
			state = excluded.state, settled = excluded.settled, resolved_at = excluded.resolved_at, body = excluded.body`,
		i.ID, i.Code, i.Subject, i.State, i.Settled(), millis(i.OpenedAt), millis(i.ResolvedAt), asJSON{storedIncident{i, i.Track}})
	if err != nil {
		return err
	}
	return t.exec("DELETE FROM incidents WHERE seq <= (SELECT max(seq) - ? FROM incidents) AND settled", MaxIncidents)
}

// DeleteIncident removes an incident from the history.
func (t *Tx) DeleteIncident(id string) error { return t.exec("DELETE FROM incidents WHERE id = ?", id) }

// TakeIncidents removes every incident, and returns them oldest first.
func (t *Tx) TakeIncidents() ([]record.Incident, error) {
	all, err := collect(t.ctx, t.reader, scanIncident, "SELECT id, body FROM incidents ORDER BY seq")
	return all, errors.Join(err, t.exec("DELETE FROM incidents"))
}

// Incident returns one incident, or ErrNotFound.
func (r reader) Incident(ctx context.Context, id string) (record.Incident, error) {
	return first(collect(ctx, r, scanIncident, "SELECT id, body FROM incidents WHERE id = ?", id))
}

// LatestIncident returns the newest incident of a problem and subject that is OwnedBy owner, or anybody's if that is empty.
// It is zero if there is none.
func (r reader) LatestIncident(ctx context.Context, code, subject, owner string) (record.Incident, error) {
	return firstOrZero(collect(ctx, r, scanIncident, `SELECT id, body FROM incidents WHERE code = ?1 AND subject = ?2
		AND (?3 = '' OR NOT json_valid(body) OR ?3 IN (body ->> '$.track.owner', body ->> '$.track.condition'))
		ORDER BY seq DESC LIMIT 1`, code, subject, owner))
}

// UnsettledIncidents returns those that are suspected, open or waiting for their recovery notice, oldest first.
func (r reader) UnsettledIncidents(ctx context.Context) ([]record.Incident, error) {
	return collect(ctx, r, scanIncident, "SELECT id, body FROM incidents WHERE NOT settled ORDER BY seq")
}

// UnsettledByCode returns the unsettled incidents that have one of the codes.
func (r reader) UnsettledByCode(ctx context.Context, codes []string) ([]record.Incident, error) {
	return collect(ctx, r, scanIncident,
		"SELECT id, body FROM incidents WHERE code IN (SELECT value FROM json_each(?)) AND NOT settled", asJSON{codes})
}

// OpenIncidents returns the open incidents, newest first.
func (r reader) OpenIncidents(ctx context.Context) ([]record.Incident, error) {
	return collect(ctx, r, scanIncident,
		"SELECT id, body FROM incidents WHERE NOT settled AND state = 'open' ORDER BY opened_at DESC, seq DESC")
}

// Incidents returns those that are open, or have been at any time since, newest first.
func (r reader) Incidents(ctx context.Context, since time.Time) ([]record.Incident, error) {
	return collect(ctx, r, scanIncident, `SELECT id, body FROM incidents
		WHERE state = 'open' OR state = 'resolved' AND resolved_at >= ? ORDER BY opened_at DESC, seq DESC`, millis(since))
}

// PastIncidents returns a part of those that are over, the one that ended last first.
func (r reader) PastIncidents(ctx context.Context, offset, limit int) ([]record.Incident, error) {
	return collect(ctx, r, scanIncident, `SELECT id, body FROM incidents WHERE seq IN (
		SELECT seq FROM incidents WHERE state = 'resolved' ORDER BY resolved_at DESC, seq DESC LIMIT ? OFFSET ?
		) ORDER BY resolved_at DESC, seq DESC`, limit, offset)
}

// IncidentStarts returns the incidents that began since a time, and the older ones that are still open.
func (r reader) IncidentStarts(ctx context.Context, since time.Time) ([]record.IncidentStart, error) {
	starts, err := r.selectIncidentStarts(ctx, since)
	if err == nil || Unusable(err) {
		return starts, err
	}
	// SQL does not say which row it cannot read. Decoding finds it, and sets it aside.
	incidents, err := r.Incidents(ctx, time.Time{})
	starts = []record.IncidentStart{}
	for _, i := range incidents {
		if open := i.State == record.IncidentOpen; open || !i.OpenedAt.Before(since) {
			starts = append(starts, record.IncidentStart{At: i.OpenedAt, Severity: i.Severity, Open: open})
		}
	}
	return starts, err
}

func (r reader) selectIncidentStarts(ctx context.Context, since time.Time) ([]record.IncidentStart, error) {
	const columns = "SELECT id, opened_at, body ->> 'severity', state = 'open' FROM incidents "
	return collect(ctx, r, func(rows *sql.Rows) (s record.IncidentStart, err error) {
		var at int64
		err = scanKeyed(rows, new(string), number(incidentOpened, &at), &s.Severity, &s.Open)
		s.At = fromMillis(at)
		return s, err
	}, columns+"WHERE opened_at >= ?1 AND state != 'suspected' UNION ALL "+
		columns+"INDEXED BY incidents_unsettled WHERE NOT settled AND state = 'open' AND opened_at < ?1", millis(since))
}

func scanIncident(rows *sql.Rows) (record.Incident, error) {
	stored, err := scanRecord(rows, incidentBody, func(i *storedIncident) string { return i.ID })
	stored.Incident.Track = stored.Track
	return stored.Incident, err
}
