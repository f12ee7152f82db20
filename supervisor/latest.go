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

// rest waits for d, or until early (which may be nil) is ready. It returns false once ctx has ended.
func rest(ctx context.Context, d time.Duration, early <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	case <-early:
	}
	return ctx.Err() == nil
}
