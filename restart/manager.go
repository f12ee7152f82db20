// Package restart is the guarded restart: validate, checkpoint, announce,
// restart, verify, roll back, resume. Each step is recorded before it runs and
// may run twice, so a new Manager finishes whatever a dead one left.
package restart

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

const (
	// idleTick bounds how long a change that another process did not announce goes unseen.
	idleTick = 15 * time.Second
	// storeRetry is how soon a store that failed is tried again.
	storeRetry = 2 * time.Second
)

// Options is what a Manager works with. Every field is required.
type Options struct {
	Store *store.Store
	// Dir holds the good, staged and rejected configs.
	Dir    string
	Config func() *config.Config
	// Find looks for the gateway afresh.
	Find      func(context.Context) (Gateway, error)
	Incidents func() incident.Tracker
	// Tell reaches the owner even when the store has failed.
	Tell func(context.Context, record.Note)
	// Moved is called when Progress has changed, and Back when a new gateway has been verified.
	Moved, Back func()
	// Beat is called on each turn of Run, which come at least every idleTick, however long a restart takes.
	Beat func()
	// Fault logs what went wrong in an activity; nil means that it went well.
	Fault func(activity string, err error)
}

// Manager carries out restarts, one at a time.
type Manager struct {
	o           Options
	history     *configs.History
	validations singleflight.Group
	recoveries  chan job

	mu       sync.Mutex // guards the rest
	progress Progress
	// taken has the restarts that a goroutine is working on.
	taken map[string]bool
	// old is a connection to the gateway that is being stopped, which takes no new ones.
	old Conn
}

// Progress says whose hands the gateway is in.
type Progress struct {
	// Acting is set while a restart has the gateway, and until it is known that none has.
	Acting bool
	// Last is the latest restart that this manager has let go of the gateway after.
	Last record.Restart
}

// New returns a manager. Nothing happens until Run.
func New(o Options) *Manager {
	return &Manager{
		o:          o,
		history:    configs.NewHistory(o.Dir, o.Store),
		recoveries: make(chan job, 1),
		progress:   Progress{Acting: true},
		taken:      map[string]bool{},
	}
}

// Progress returns the present state of the work.
func (m *Manager) Progress() Progress {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.progress
}

// seize takes the gateway, unless a restart has it.
func (m *Manager) seize() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	free := !m.progress.Acting
	m.progress.Acting = true
	return free
}

// release lets go of the gateway. r is what was done to it, and nil if nothing was.
func (m *Manager) release(r *record.Restart) {
	m.mu.Lock()
	if m.progress.Acting = false; r != nil {
		m.progress.Last = *r
	}
	m.mu.Unlock()
	m.o.Moved()
	m.o.Store.Touch()
}

// Run works until ctx ends. A restart that is then under way is left for the next Run.
func (m *Manager) Run(ctx context.Context) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	spawn := func(id string, work func()) {
		m.mu.Lock()
		m.taken[id] = true
		m.mu.Unlock()
		workers.Go(func() {
			work()
			m.mu.Lock()
			delete(m.taken, id)
			m.mu.Unlock()
			m.o.Store.Touch()
		})
	}
	for first := true; ; first = false {
		m.o.Beat()
		changed := m.o.Store.Changed()
		wait := m.dispatch(ctx, first, spawn)
		select {
		case <-ctx.Done():
			return nil
		case j := <-m.recoveries:
			spawn(j.ID, func() { j.carry(ctx) })
		case <-changed:
		case <-time.After(wait):
		}
	}
}

// dispatch gives each open restart that nobody has to a goroutine, and returns when to look again.
func (m *Manager) dispatch(ctx context.Context, first bool, spawn func(id string, work func())) time.Duration {
	// Who is taken is read first: a record read before its goroutine ended would be stale.
	m.mu.Lock()
	taken := maps.Clone(m.taken)
	m.mu.Unlock()
	open, err := m.o.Store.OpenRestarts(ctx)
	m.o.Fault("read the open restarts", err)

	inHand := func(r record.Restart) bool {
		return r.State == record.RestartRestarting || r.State == record.RestartVerifying
	}
	if first && !slices.ContainsFunc(open, inHand) {
		m.release(nil)
		first = false
	}
	// The next restart waits until the last has had its say, or it would cut that off.
	queued := slices.ContainsFunc(open, func(r record.Restart) bool { return r.State.UnderWay() })
	wait := idleTick
	for _, r := range open {
		j := job{Manager: m, Restart: r}
		switch left := m.timeLeft(r); {
		case taken[r.ID]:
			queued = queued || r.State == record.RestartPending && r.Admitted()
		case inHand(r):
			if first || m.seize() {
				first, j.replay = false, true
				spawn(r.ID, func() { j.carry(ctx) })
			}
		case !r.State.Waiting():
			spawn(r.ID, func() { j.follow(ctx) })
		case left <= 0:
			spawn(r.ID, func() { j.retryLater(ctx, "retire a restart", j.expire(ctx)) })
		case !r.Admitted():
			spawn(r.ID, func() { j.retryLater(ctx, "admit a restart", j.admit(ctx)) })
		case r.State == record.RestartAwaitingApproval:
			wait = min(wait, left)
		default:
			if leader, err := m.o.Store.LastStarted(ctx); err == nil && shares(r, leader) {
				queued = true
				spawn(r.ID, func() { j.retryLater(ctx, "share a restart", j.share(ctx, leader)) })
			} else if !queued && m.seize() {
				queued = true
				spawn(r.ID, func() { j.retryLater(ctx, "begin a restart", j.lead(ctx)) })
			}
		}
	}
	if err != nil {
		return storeRetry
	}
	return wait
}

// timeLeft is how much longer r may wait for its turn.
func (m *Manager) timeLeft(r record.Restart) time.Duration {
	return m.o.Config().Restart.ExpiresAfter.Duration - time.Since(askedAt(r))
}

// askedAt is when r became free to go ahead, or else when it was made.
func askedAt(r record.Restart) time.Time {
	if r.ApprovedAt.IsZero() {
		return r.CreatedAt
	}
	return r.ApprovedAt
}

// retryLater keeps a restart whose record could not be written from being taken up again at once.
func (m *Manager) retryLater(ctx context.Context, activity string, err error) {
	if errors.Is(err, errOvertaken) {
		return
	}
	if m.o.Fault(activity, err); err != nil {
		_ = sleep(ctx, storeRetry)
	}
}
