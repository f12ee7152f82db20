package notify

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/store"
)

const lockPoll = 20 * time.Millisecond

// Sender carries the outbox of one store to its destinations.
type Sender struct {
	store    *store.Store
	lockFile string
	fault    func(activity string, err error)
	wake     chan struct{}
	settle   chan chan struct{} // each is closed when nothing is being sent or is due

	mu   sync.Mutex // guards ways
	ways ways
}

// ways are the means of sending at one moment.
type ways struct {
	channels map[string]channel
	gateway  Gateway // nil when there is none that posts to chats
	// reopened counts the calls of RetryGateway.
	reopened int
}

// NewSender returns a sender that sends only while it holds lockFile. A store
// that no other process can see needs none: pass "". fault is given each
// activity's error, or nil after a success.
func NewSender(st *store.Store, lockFile string, fault func(activity string, err error)) *Sender {
	return &Sender{store: st, lockFile: lockFile, fault: fault, wake: make(chan struct{}, 1), settle: make(chan chan struct{})}
}

// Configure sets the channels, and the gateway, which may be nil. It may be called at any time.
func (s *Sender) Configure(channels []config.Notify, gateway Gateway) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ways.channels, s.ways.gateway = newChannels(channels), gateway
	s.Wake()
}

func (s *Sender) currentWays() ways {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ways
}

// Wake says that another process has written to the outbox.
func (s *Sender) Wake() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// RetryGateway says that the gateway is back, so that what waited for it goes at once.
func (s *Sender) RetryGateway() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ways.reopened++
	s.Wake()
}

// Run sends until ctx ends. It first waits for any other sender to finish.
// It calls beat at least every longestSleep, however slow a channel is.
func (s *Sender) Run(ctx context.Context, beat func()) {
	unlock, err := s.lock(ctx, beat)
	defer unlock()
	// It goes on without the lock, as on a full disk: a message sent twice is better than none.
	s.fault("keep other senders out", err)
	s.dispatch(ctx, false, beat)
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

// Settle waits until a running sender has tried everything that is due.
func (s *Sender) Settle(ctx context.Context) {
	settled := make(chan struct{})
	select {
	case s.settle <- settled:
	case <-ctx.Done():
	}
	select {
	case <-settled:
	case <-ctx.Done():
	}
}

// lock waits until no other sender is at work, or ctx ends, which is no failure.
func (s *Sender) lock(ctx context.Context, beat func()) (unlock func(), err error) {
	if s.lockFile == "" {
		return func() {}, nil
	}
	lock := flock.New(s.lockFile)
	unlock = func() { _ = lock.Close() }
	for ctx.Err() == nil {
		beat()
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
