package supervisor

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// turnLimit is how long a loop may work between two waits. It allows for a loaded
// machine, a locked store, and a service manager that lets every call time out.
const turnLimit = 5 * time.Minute

// heartbeat is one loop's record of progress. A loop counts as working, and so is held to turnLimit, unless it says that it waits.
type heartbeat struct {
	name string

	mu sync.Mutex // guards the rest
	// due is when the present work must be over. It is zero while the loop waits.
	due time.Time
	// endedAt is when the loop last returned too early.
	endedAt time.Time
}

// beat says that the loop begins a turn of work.
func (h *heartbeat) beat() { h.allow(0) }

// allow is beat before work that has a limit of its own.
func (h *heartbeat) allow(limit time.Duration) { h.setDue(time.Now().Add(limit + turnLimit)) }

// idle says that the loop is about to wait for news, which may never come. Call beat when the wait is over.
func (h *heartbeat) idle() { h.setDue(time.Time{}) }

func (h *heartbeat) setDue(due time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.due = due
}

// ended marks the loop as failing until its next run has lasted a while.
func (h *heartbeat) ended() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.endedAt = time.Now()
}

// rest is the function rest, between idle and beat.
func (h *heartbeat) rest(ctx context.Context, d time.Duration, early <-chan struct{}) bool {
	h.idle()
	defer h.beat()
	return rest(ctx, d, early)
}

// await is rest with no limit.
func (h *heartbeat) await(ctx context.Context, news <-chan struct{}) bool {
	h.idle()
	defer h.beat()
	select {
	case <-ctx.Done():
	case <-news:
	}
	return ctx.Err() == nil
}

func (h *heartbeat) check() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case time.Since(h.endedAt) < 2*rerunAfter:
		return fmt.Errorf("the %s loop has ended", h.name)
	case !h.due.IsZero() && time.Now().After(h.due):
		return fmt.Errorf("the %s loop is stuck", h.name)
	}
	return nil
}
