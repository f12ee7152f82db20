package supervisor

import (
	"context"
	"sync"
	"time"
)

// latest is a value that one loop sets and others read or wait on.
type latest[T any] struct {
	mu      sync.Mutex // guards the rest
	value   T
	changed chan struct{}
}

func newLatest[T any](value T) *latest[T] {
	return &latest[T]{value: value, changed: make(chan struct{})}
}

func (l *latest[T]) get() T {
	value, _ := l.watch()
	return value
}

// watch returns the value, and a channel that is closed when it is next set.
func (l *latest[T]) watch() (T, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.value, l.changed
}

func (l *latest[T]) set(value T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.value = value
	close(l.changed)
	l.changed = make(chan struct{})
}

// onTheSecond shortens a wait of whole seconds so that it ends on a second of the
// clock. The loops then wake together, and waking is most of what an idle daemon spends.
func onTheSecond(from time.Time, wait time.Duration) time.Duration {
	if wait <= 0 || wait%time.Second != 0 {
		return wait
	}
	const early = 20 * time.Millisecond // a timer's clock is not quite the wall's
	return from.Add(wait + early).Truncate(time.Second).Sub(from)
}

// rest waits for d, ending on the second, or until early (which may be nil) is ready. It returns false once ctx has ended.
func rest(ctx context.Context, d time.Duration, early <-chan struct{}) bool {
	timer := time.NewTimer(onTheSecond(time.Now(), d))
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	case <-early:
	}
	return ctx.Err() == nil
}
