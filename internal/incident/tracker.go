package incident

import (
	"context"
	"crypto/rand"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/internal/store"
)

// textLimit bounds each text of a report, in bytes.
const textLimit = 8 << 10

// Tracker keeps incidents in a store, and queues their alerts and recovery notices.
// Its methods may be called on every observation.
type Tracker struct {
	routes notify.Routes
	Wording
}

// NewTracker returns a tracker whose messages go by these routes.
func NewTracker(routes notify.Routes, wording Wording) Tracker {
	return Tracker{routes: routes, Wording: wording}
}

// reader is a store or a transaction.
type reader interface {
	LatestIncident(ctx context.Context, code, subject, owner string) (record.Incident, error)
	UnsettledIncidents(ctx context.Context) ([]record.Incident, error)
	UnsettledByCode(ctx context.Context, codes []string) ([]record.Incident, error)
}

// change is an incident to save, and the notice to send about it.
type change struct {
	incident record.Incident
	notice   notice
	opened   bool
}

// plan works out the changes that are due. It only reads.
type plan func(ctx context.Context, from reader) ([]change, error)

// Raise records that a problem is present.
func (t Tracker) Raise(tx *store.Tx, p Problem, r Report, now time.Time) error {
	return t.apply(tx, observation(p, true, r, now), now)
}

// Resolve records that a problem is gone. action says what ended it, and may be empty.
func (t Tracker) Resolve(tx *store.Tx, p Problem, subject, action string, now time.Time) error {
	return t.apply(tx, observation(p, false, Report{Subject: subject, Action: action}, now), now)
}

// Retire ends the incidents that a reporter has on a subject which the owner has done away with. Nobody is told.
// With problems, it ends only those.
func (t Tracker) Retire(tx *store.Tx, owner, subject string, now time.Time, only ...Problem) error {
	return t.apply(tx, func(ctx context.Context, from reader) (changes []change, _ error) {
		unsettled, err := from.UnsettledIncidents(ctx)
		for _, i := range unsettled {
			meant := only == nil || slices.ContainsFunc(only, func(p Problem) bool { return p.Code == i.Code })
			if meant && i.OwnedBy(owner) && i.Subject == subject {
				changes = append(changes, changeOf(i, markGone(i, Report{Retired: true}, now), false, now)...)
			}
		}
		return changes, err
	}, now)
}

// Set is Raise or Resolve in a transaction of its own. When nothing has changed it only reads.
func (t Tracker) Set(ctx context.Context, st *store.Store, p Problem, present bool, r Report, now time.Time) error {
	return t.commit(ctx, st, now, observation(p, present, r, now))
}

// Withdraw is for a problem that can no longer be checked. What is only suspected is dropped, so that
// its delay starts again when it is next seen, and what is open stays open. The empty subject means all.
func (t Tracker) Withdraw(ctx context.Context, st *store.Store, p Problem, subject string, now time.Time) error {
	return t.commit(ctx, st, now, func(ctx context.Context, from reader) (changes []change, err error) {
		unsettled, err := from.UnsettledByCode(ctx, []string{p.Code})
		for _, i := range unsettled {
			if i.Present() && i.State != record.IncidentOpen && (subject == "" || subject == i.Subject) {
				changes = append(changes, changeOf(i, markGone(i, Report{}, now), false, now)...)
			}
		}
		return changes, err
	})
}

// Tick does what has come due by time alone, and returns when that will next
// be so, or zero. Call it again whenever the store has changed.
func (t Tracker) Tick(ctx context.Context, st *store.Store, now time.Time) (next time.Time, err error) {
	if err := t.syncOutbox(ctx, st, now); err != nil {
		return next, err
	}
	if err := t.ReportUnreadableRows(ctx, st, now); err != nil {
		return next, err
	}
	return t.advance(ctx, st, now)
}

func (t Tracker) advance(ctx context.Context, st *store.Store, now time.Time) (next time.Time, err error) {
	err = t.commit(ctx, st, now, func(ctx context.Context, from reader) (changes []change, err error) {
		unsettled, err := from.UnsettledIncidents(ctx)
		for _, i := range unsettled {
			changes = append(changes, changeOf(i, postponeOverdue(i, now), isHidden(i, unsettled), now)...)
		}
		return changes, err
	})
	if err != nil {
		return next, err
	}
	unsettled, err := st.UnsettledIncidents(ctx)
	for _, i := range unsettled {
		if due := nextDue(i, now); !due.IsZero() && (next.IsZero() || due.Before(next)) {
			next = due
		}
	}
	return next, err
}

func observation(p Problem, present bool, r Report, now time.Time) plan {
	r = r.cleaned()
	return func(ctx context.Context, from reader) ([]change, error) {
		before, err := from.LatestIncident(ctx, p.Code, r.Subject, r.Owner)
		if err != nil || !present && !before.Present() {
			return nil, err
		}
		if !present {
			return changeOf(before, markGone(before, r, now), false, now), nil
		}
		i, changes, err := replace(ctx, from, markPresent(before, p, r, now), r.Replaces, now)
		if err != nil {
			return nil, err
		}
		var others []record.Incident
		if i.State != record.IncidentOpen && len(i.Track.HiddenBy) > 0 {
			replaced := func(code string) bool { return slices.Contains(r.Replaces, code) }
			others, err = from.UnsettledByCode(ctx, slices.DeleteFunc(slices.Clone(i.Track.HiddenBy), replaced))
		}
		return append(changes, changeOf(before, i, isHidden(i, others), now)...), err
	}
}

// replace lets i take over from its subject's incidents that have these codes, and returns it with the changes that end them.
func replace(ctx context.Context, from reader, i record.Incident, codes []string, now time.Time) (record.Incident, []change, error) {
	if len(codes) == 0 {
		return i, nil, nil
	}
	earlier, err := from.UnsettledByCode(ctx, codes)
	var changes []change
	for _, old := range earlier {
		if old.Subject == i.Subject && old.Code != i.Code {
			old, i = takeOver(old, i, now)
			changes = append(changes, change{incident: old})
		}
	}
	return i, changes, err
}

// changeOf advances i, and returns nothing if it is then as it was before.
func changeOf(before, i record.Incident, hidden bool, now time.Time) []change {
	next, kind := nextState(i, hidden, now)
	if reflect.DeepEqual(before, next) {
		return nil
	}
	return []change{{next, kind, i.State == record.IncidentSuspected && next.State == record.IncidentOpen}}
}

// commit applies a plan, and opens a transaction only if it has changes.
func (t Tracker) commit(ctx context.Context, st *store.Store, now time.Time, due plan) error {
	if changes, err := due(ctx, st); err != nil || len(changes) == 0 {
		return err
	}
	return st.Update(ctx, func(tx *store.Tx) error { return t.apply(tx, due, now) })
}

func (t Tracker) apply(tx *store.Tx, due plan, now time.Time) error {
	changes, err := due(tx.Context(), tx)
	for _, c := range changes {
		if err == nil {
			err = t.save(tx, c, now)
		}
	}
	return err
}

func (t Tracker) save(tx *store.Tx, c change, now time.Time) error {
	i := c.incident
	if i.State == record.IncidentSuspected && !i.Present() {
		return tx.DeleteIncident(i.ID)
	}
	if i.ID == "" {
		i.ID = strings.ToLower(rand.Text()[:10])
	}
	if c.opened {
		if err := tx.Count(record.NewSeries("incidents_total", i.Code), 1); err != nil {
			return err
		}
	}
	if c.notice != noNotice {
		i.Track.NotesSent++
		i.Track.Remark = remarkFor(c.notice)
		skipped := func(m record.Message) bool { return m.Destination() == i.Track.SkipDestination }
		if err := tx.Enqueue(slices.DeleteFunc(t.routes.ToOwner(t.note(i, c.notice, now)), skipped)...); err != nil {
			return err
		}
	}
	return tx.SaveIncident(i)
}

// cleaned is r as it can be stored and shown. Evidence keeps its end, where the error is.
func (r Report) cleaned() Report {
	r = r.masked(func(text string) string { return secret.Mask(text) })
	r.Evidence = r.Evidence[max(len(r.Evidence)-textLimit, 0):]
	for _, text := range []*string{&r.Subject, &r.Detail, &r.Action, &r.Fix, &r.State, &r.Evidence, &r.Remaining} {
		*text = cleanText(*text)
	}
	return r
}

func (r Report) masked(mask func(string) string) Report {
	r.Detail, r.Action, r.Evidence, r.Remaining = mask(r.Detail), mask(r.Action), mask(r.Evidence), mask(r.Remaining)
	return r
}

func cleanText(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), textLimit)], "\ufffd")
}
