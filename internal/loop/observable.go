package loop

import "sync"

// Observable is a value that one loop sets, and others read or wait on. The zero Observable holds the zero value.
type Observable[T any] struct {
	mu      sync.Mutex // guards the rest
	value   T
	changed chan struct{} // nil until someone watches
}

// Get returns the value.
func (o *Observable[T]) Get() T {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.value
}

// Watch returns the value, and a channel that is closed when it is next set.
func (o *Observable[T]) Watch() (T, <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.changed == nil {
		o.changed = make(chan struct{})
	}
	return o.value, o.changed
}

// Set replaces the value, and wakes those who watch it.
func (o *Observable[T]) Set(value T) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.value = value
	if o.changed != nil {
		close(o.changed)
		o.changed = nil
	}
}
