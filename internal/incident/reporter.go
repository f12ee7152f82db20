package incident

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

const (
	storeSubject = "store"
	// storeRetry is how often a failed store is tried again.
	storeRetry = 10 * time.Second
)

// Reporter is the daemon's way to report, and it cannot fail. While the store
// is full, locked or damaged, incidents and their messages go to a spare one
// in memory, under the same rules. They are handed back when it works again.
type Reporter struct {
	store, spare *store.Store
	book         func() Book
	log          *slog.Logger

	mu      sync.Mutex // guards retryAt, and keeps reports out of a handover
	retryAt time.Time  // zero while the store works
}

// NewReporter returns a reporter. book gives the book of the current config.
// The outboxes of both stores need a sender.
func NewReporter(st, spare *store.Store, book func() Book, log *slog.Logger) *Reporter {
	return &Reporter{store: st, spare: spare, book: book, log: log}
}

// Set records whether a problem is present. When nothing has changed it only reads.
func (r *Reporter) Set(ctx context.Context, p Problem, present bool, report Report) {
	r.use(ctx, func(st *store.Store) error { return r.book().Set(ctx, st, p, present, report, time.Now()) })
}

// Tell sends the owner a note that belongs to no incident and no transaction. One id is sent once.
func (r *Reporter) Tell(ctx context.Context, note record.Note) {
	r.use(ctx, func(st *store.Store) error {
		return st.Update(ctx, func(tx *store.Tx) error { return tx.Enqueue(r.book().routes.Owner(note)...) })
	})
}

// StoreFailed reports that someone else could not use the store.
func (r *Reporter) StoreFailed(ctx context.Context, cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.leaveStore(ctx, cause)
}

// Tick is Book.Tick, and also returns to the store when it can.
func (r *Reporter) Tick(ctx context.Context) (next time.Time) {
	r.returnToStore(ctx)
	r.use(ctx, func(st *store.Store) (err error) {
		next, err = r.book().Tick(ctx, st, time.Now())
		if st == r.spare && (next.IsZero() || next.After(r.retryAt)) {
			next = r.retryAt
		}
		return err
	})
	return next
}

// Open returns the open incidents, newest first.
func (r *Reporter) Open(ctx context.Context) (open []record.Incident) {
	r.use(ctx, func(st *store.Store) (err error) {
		open, err = st.OpenIncidents(ctx)
		return err
	})
	return open
}

// use runs do on the store, or on the spare if the store has failed or fails now.
func (r *Reporter) use(ctx context.Context, do func(*store.Store) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.retryAt.IsZero() {
		err := do(r.store)
		if err == nil {
			return
		}
		r.leaveStore(ctx, err)
	}
	if err := do(r.spare); err != nil && ctx.Err() == nil {
		r.log.Error("cannot report, even in memory", "error", err)
	}
}

func (r *Reporter) leaveStore(ctx context.Context, cause error) {
	if !r.retryAt.IsZero() || ctx.Err() != nil {
		return
	}
	r.log.Error("the store has failed; incidents are kept in memory", "error", cause)
	now := time.Now()
	r.retryAt = now.Add(storeRetry)

	// What can still be read is not announced a second time.
	known, _ := r.store.UnsettledIncidents(ctx)
	if earlier, _ := r.store.LatestIncident(ctx, StoreFailed.Code, storeSubject); earlier.ID != "" {
		known = append(known, earlier)
	}
	report := Report{Subject: storeSubject, Detail: cause.Error(), Action: "goes on watching and alerting from memory"}
	if err := r.spare.Update(ctx, func(tx *store.Tx) error {
		return errors.Join(adopt(tx, known), r.book().Raise(tx, StoreFailed, report, now))
	}); err != nil {
		r.log.Error("cannot report, even in memory", "error", err)
	}
}

func (r *Reporter) returnToStore(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.retryAt.IsZero() || time.Now().Before(r.retryAt) {
		return
	}
	// One transaction of the spare, so that its incidents are gone exactly when the store has them.
	err := r.spare.Update(ctx, func(spare *store.Tx) error {
		held, err := spare.TakeIncidents()
		if err != nil {
			return err
		}
		return r.store.Update(ctx, func(tx *store.Tx) error {
			return errors.Join(adopt(tx, held), r.book().Resolve(tx, StoreFailed, storeSubject, "keeps its records again", time.Now()))
		})
	})
	if r.retryAt = (time.Time{}); err != nil {
		r.retryAt = time.Now().Add(storeRetry)
	}
}

// adopt saves incidents from another store, oldest first. Each replaces an unsettled twin.
func adopt(tx *store.Tx, incidents []record.Incident) error {
	for _, i := range incidents {
		twin, err := tx.LatestIncident(tx.Context(), i.Code, i.Subject)
		if err == nil && twin.ID != i.ID && !twin.Settled() {
			err = tx.DeleteIncident(twin.ID)
		}
		if err = errors.Join(err, tx.SaveIncident(i)); err != nil {
			return err
		}
	}
	return nil
}
