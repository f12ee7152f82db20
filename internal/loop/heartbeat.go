package loop

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// WorkLimit is how long a loop may work between two waits. It allows for a loaded
// machine, a locked store, and a service manager that lets every call time out.
const WorkLimit = 5 * time.Minute

// Heartbeat is one loop's record of progress. A loop counts as working, and so is held to WorkLimit, unless it says that it waits.
type Heartbeat struct {
	name string

	mu sync.Mutex // guards the rest
	// due is when the present work must be over. It is zero while the loop waits.
	due time.Time
	// endedAt is when the loop last returned too early.
	endedAt time.Time
}

// Beat says that the loop begins a turn of work.
func (h *Heartbeat) Beat() { h.Allow(0) }

// Allow is Beat before work that has a time limit of its own.
func (h *Heartbeat) Allow(limit time.Duration) { h.setDue(time.Now().Add(limit + WorkLimit)) }

// Idle says that the loop is about to wait for something that may never come. Call Beat when the wait is over.
func (h *Heartbeat) Idle() { h.setDue(time.Time{}) }

func (h *Heartbeat) setDue(due time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.due = due
}

// markEnded makes the loop count as failing until its next run has lasted a while.
func (h *Heartbeat) markEnded() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.endedAt = time.Now()
}

// Sleep calls the function Sleep, and counts the loop as idle meanwhile.
func (h *Heartbeat) Sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	h.Idle()
	defer h.Beat()
	return Sleep(ctx, d, wake)
}

// Wait is Sleep with no time limit.
func (h *Heartbeat) Wait(ctx context.Context, wake <-chan struct{}) bool {
	return h.Sleep(ctx, Forever, wake)
}

func (h *Heartbeat) check() error {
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
