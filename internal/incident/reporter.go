package incident

import (
	"context"
	"errors"
	"log/slog"
	"slices"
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
	store       *store.Store
	tracker     func() Tracker
	mask        func(string) string
	log         *slog.Logger
	spareOpened chan *store.Store

	mu          sync.Mutex   // guards the rest, and keeps reports out of a handover
	spare       *store.Store // nil until the first failure
	outage      error        // nil while the store works
	retryAt     time.Time
	damagedPath string // where a damaged store was put in this outage
	// renewedAt is when a damaged store was last replaced.
	renewedAt time.Time
}

// NewReporter returns a reporter. tracker gives the tracker of the current config, and mask hides the known secrets in a report.
func NewReporter(st *store.Store, tracker func() Tracker, mask func(string) string, log *slog.Logger) *Reporter {
	return &Reporter{store: st, tracker: tracker, mask: mask, log: log, spareOpened: make(chan *store.Store, 1)}
}

// Spare yields the spare store when it is first needed. The receiver sends its outbox, and closes it.
func (r *Reporter) Spare() <-chan *store.Store { return r.spareOpened }

// Set records whether a problem is present. When nothing has changed it only reads.
func (r *Reporter) Set(ctx context.Context, p Problem, present bool, report Report) {
	report = report.masked(r.mask)
	r.withStore(ctx, func(ctx context.Context, st *store.Store) error {
		return r.tracker().Set(ctx, st, p, present, report, time.Now())
	})
}

// Sync is Tracker.Sync.
func (r *Reporter) Sync(ctx context.Context, s Snapshot) {
	s.Faults = slices.Clone(s.Faults)
	for i, f := range s.Faults {
		s.Faults[i].Report = f.Report.masked(r.mask)
	}
	r.withStore(ctx, func(ctx context.Context, st *store.Store) error { return r.tracker().Sync(ctx, st, s, time.Now()) })
}

// Withdraw is Tracker.Withdraw.
func (r *Reporter) Withdraw(ctx context.Context, p Problem, subject string) {
	r.withStore(ctx, func(ctx context.Context, st *store.Store) error {
		return r.tracker().Withdraw(ctx, st, p, subject, time.Now())
	})
}

// Notify sends the owner a note that belongs to no incident and no transaction.
func (r *Reporter) Notify(ctx context.Context, note record.Note) {
	r.withStore(ctx, func(ctx context.Context, st *store.Store) error {
		return st.Update(ctx, func(tx *store.Tx) error { return tx.Enqueue(r.tracker().routes.ToOwner(note)...) })
	})
}

// StoreFailed reports that someone else could not use the store.
func (r *Reporter) StoreFailed(ctx context.Context, cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// A report of damage may come late, and be about the store that has just been set aside.
	stale := errors.Is(cause, store.ErrCorrupt) && time.Since(r.renewedAt) < storeRetry
	if r.outage == nil && !stale {
		r.switchToSpare(context.WithoutCancel(ctx), cause)
	}
}

// Tick is Tracker.Tick, and also returns to the store when it can.
func (r *Reporter) Tick(ctx context.Context) (next time.Time) {
	r.returnToStore(context.WithoutCancel(ctx))
	r.withStore(ctx, func(ctx context.Context, st *store.Store) (err error) {
		if st == r.store {
			next, err = r.tracker().Tick(ctx, st, time.Now())
			return err
		}
		next, err = r.tracker().advance(ctx, st, time.Now())
		if next.IsZero() || next.After(r.retryAt) {
			next = r.retryAt
		}
		return err
	})
	return next
}

// OpenIncidents returns the open incidents, newest first.
func (r *Reporter) OpenIncidents(ctx context.Context) ([]record.Incident, error) {
	r.mu.Lock()
	st := r.store
	if r.outage != nil {
		st = r.spare
	}
	r.mu.Unlock()
	return st.OpenIncidents(context.WithoutCancel(ctx))
}

// withStore runs do on the store, or on the spare if the store has failed or fails now.
// The spare's work is never cancelled, since that can close its one connection and so empty it.
func (r *Reporter) withStore(ctx context.Context, do func(context.Context, *store.Store) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.outage == nil {
		err := do(ctx, r.store)
		if err == nil || ctx.Err() != nil {
			return
		}
		r.switchToSpare(context.WithoutCancel(ctx), err)
	}
	if r.outage != nil && ctx.Err() == nil {
		r.logSpareError(do(context.WithoutCancel(ctx), r.spare))
	}
}

func (r *Reporter) logSpareError(err error) {
	if err != nil {
		r.log.Error("cannot keep incidents, even in memory", "error", err)
	}
}

func (r *Reporter) switchToSpare(ctx context.Context, cause error) {
	r.log.Error("the store has failed, so incidents are kept in memory", "error", cause)
	if r.spare == nil {
		var err error
		if r.spare, err = store.OpenMemory(ctx); err != nil {
			r.logSpareError(err)
			return
		}
		r.spareOpened <- r.spare
	}
	now := time.Now()
	r.outage, r.retryAt = cause, now.Add(storeRetry)
	report := Report{Subject: storeSubject, Detail: cause.Error(), Action: "goes on watching and alerting from memory"}
	if errors.Is(cause, store.ErrCorrupt) {
		r.retryAt = now // waiting does not repair a damaged file
		report.Fix = "Check the disk, then run `clawsup doctor`."
	}
	defer r.store.NotifyChanged() // so that Tick is called

	// What can still be read is not announced a second time.
	known, _ := r.store.UnsettledIncidents(ctx)
	if earlier, _ := r.store.LatestIncident(ctx, StoreFailed.Code, storeSubject, ""); earlier.ID != "" {
		known = append(known, earlier)
	}
	r.logSpareError(r.spare.Update(ctx, func(tx *store.Tx) error {
		return errors.Join(importIncidents(tx, known), r.tracker().Raise(tx, StoreFailed, report, now))
	}))
}

// returnToStore holds no lock while it finds out whether the store works, which takes seconds if that is locked.
func (r *Reporter) returnToStore(ctx context.Context) {
	r.mu.Lock()
	cause, due := r.outage, !time.Now().Before(r.retryAt)
	r.mu.Unlock()
	if cause == nil || !due {
		return
	}
	kept, err := r.store.Recover(ctx, cause, time.Now())
	if err == nil {
		err = r.store.Update(ctx, func(*store.Tx) error { return nil })
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if kept != "" {
		r.damagedPath, r.renewedAt = kept, time.Now()
	}
	if err == nil {
		err = r.handOver(ctx)
	}
	r.outage, r.retryAt = err, time.Now().Add(storeRetry)
	if err == nil {
		r.damagedPath = ""
	}
}

// handOver is one transaction of the spare, so that its incidents are gone exactly when the store has them.
func (r *Reporter) handOver(ctx context.Context) error {
	action := "keeps its records again"
	if r.damagedPath != "" {
		action = "started a new store, and kept the damaged one as " + r.damagedPath
	}
	return r.spare.Update(ctx, func(spare *store.Tx) error {
		held, err := spare.TakeIncidents()
		if err != nil {
			return err
		}
		return r.store.Update(ctx, func(tx *store.Tx) error {
			return errors.Join(importIncidents(tx, held), r.tracker().Resolve(tx, StoreFailed, storeSubject, action, time.Now()))
		})
	})
}

// importIncidents saves incidents from another store, oldest first. Each replaces an unsettled one of the same problem and subject.
func importIncidents(tx *store.Tx, incidents []record.Incident) error {
	for _, i := range incidents {
		twin, err := tx.LatestIncident(tx.Context(), i.Code, i.Subject, i.Track.Owner)
		if err == nil && twin.ID != i.ID && !twin.Settled() {
			err = tx.DeleteIncident(twin.ID)
		}
		if err = errors.Join(err, tx.SaveIncident(i)); err != nil {
			return err
		}
	}
	return nil
}
