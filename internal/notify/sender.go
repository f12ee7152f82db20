// Package notify addresses notes and delivers the messages in the outbox.
//
// Delivery is at least once. Each destination is a queue of its own, sent in
// order, so a dead one delays no other. This package only records what became
// of a message; package incident decides whether that is a problem.
package notify

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/store"
)

const lockPoll = 20 * time.Millisecond

// Sender delivers the messages in the outbox of one store.
type Sender struct {
	store        *store.Store
	lockFile     string
	logError     loop.ErrorLog
	digest       Digester
	transports   loop.Observable[transports]
	idleRequests chan chan struct{} // each is closed when nothing is being sent or is due

	// gatewayReturns counts the calls of RetryGateway, and gatewayBack wakes the dispatcher after one.
	gatewayReturns atomic.Int64
	gatewayBack    chan struct{}
}

// transports are the means of sending at one moment.
type transports struct {
	channels map[string]channel
	gateway  Gateway // nil when there is none that posts to chats
}

// alertsWithoutGateway reports whether a channel that gets alerts needs no gateway.
func (t transports) alertsWithoutGateway() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(t.channels)), func(c channel) bool { return !c.JobsOnly })
}

// NewSender returns a sender that sends only while it holds lockFile. A store
// that no other process can see needs none: pass "".
func NewSender(st *store.Store, lockFile string, digest Digester, logError loop.ErrorLog) *Sender {
	return &Sender{
		store: st, lockFile: lockFile, digest: digest, logError: logError,
		idleRequests: make(chan chan struct{}), gatewayBack: make(chan struct{}, 1),
	}
}

// Configure sets the channels, and the gateway, which may be nil. It may be called at any time.
func (s *Sender) Configure(channels []config.Notify, gateway Gateway) {
	direct := map[string]channel{}
	for _, c := range channels {
		if c.Kind != config.NotifyGateway {
			direct[c.Name] = newChannel(c)
		}
	}
	s.transports.Set(transports{direct, gateway})
}

// RetryGateway says that the gateway is back, so that what waited for it goes at once.
func (s *Sender) RetryGateway() {
	s.gatewayReturns.Add(1)
	loop.Offer(s.gatewayBack, struct{}{})
}

// Run sends until ctx ends. It first waits for any other sender to finish.
// It calls heartbeat at least every maxSleep, however slow a channel is.
func (s *Sender) Run(ctx context.Context, heartbeat func()) {
	unlock, err := s.lock(ctx, heartbeat)
	defer unlock()
	// It goes on without the lock, as on a full disk: a message sent twice is better than none.
	s.logError("keep other senders out", err)
	s.dispatch(ctx, false, heartbeat)
}

// Flush is Run for a command with no daemon: it returns as soon as all that
// is left waits for a later retry. What ctx cuts short stays in the outbox.
func (s *Sender) Flush(ctx context.Context) error {
	unlock, err := s.lock(ctx, func() {})
	defer unlock()
	if err == nil {
		s.dispatch(ctx, true, func() {})
	}
	return err
}

// WaitIdle waits until a running sender has tried everything that is due.
func (s *Sender) WaitIdle(ctx context.Context) {
	idle := make(chan struct{})
	select {
	case s.idleRequests <- idle:
	case <-ctx.Done():
	}
	select {
	case <-idle:
	case <-ctx.Done():
	}
}

// lock waits until no other sender is at work, or ctx ends, which is no failure.
func (s *Sender) lock(ctx context.Context, heartbeat func()) (unlock func(), err error) {
	if s.lockFile == "" {
		return func() {}, nil
	}
	lock := flock.New(s.lockFile)
	unlock = func() { _ = lock.Close() }
	for ctx.Err() == nil {
		heartbeat()
		locked, err := lock.TryLock()
		if err != nil {
			return unlock, fmt.Errorf("cannot lock the outbox: %w", err)
		}
		if locked {
			break
		}
		time.Sleep(lockPoll)
	}
	return unlock, nil
}
