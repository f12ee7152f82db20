// Package loop has what the daemon's long-running loops share: heartbeats that
// show their progress, ways to wait, and values to wait on.
package loop

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"
)

// rerunAfter is the wait before a loop that has returned is run again.
const rerunAfter = 5 * time.Second

// Func is a loop: work that goes on until its context ends.
type Func func(context.Context, *Heartbeat) error

// ErrorLog logs that an activity failed, once for as long as the error stays the same. Call it with nil after a success.
type ErrorLog func(activity string, err error)

// Liveness runs loops, and knows whether each is making progress.
type Liveness struct {
	mu         sync.Mutex // guards heartbeats
	heartbeats []*Heartbeat
}

// Run runs a loop until ctx ends. A loop that returns before then is run again.
func (l *Liveness) Run(ctx context.Context, name string, run Func, logError ErrorLog) {
	h := &Heartbeat{name: name}
	h.Beat()
	l.mu.Lock()
	l.heartbeats = append(l.heartbeats, h)
	l.mu.Unlock()
	for {
		err := run(ctx, h)
		if ctx.Err() != nil {
			h.Idle() // a child gateway may drain for minutes yet
			return
		}
		h.markEnded()
		logError("run the "+name+" loop", cmp.Or(err, errors.New("it ended early")))
		if !h.Sleep(ctx, rerunAfter, nil) {
			return
		}
	}
}

// Check returns an error that names a loop which is stuck or has ended.
func (l *Liveness) Check() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, h := range l.heartbeats {
		if err := h.check(); err != nil {
			return err
		}
	}
	return nil
}

// OnTheSecond shortens a wait of whole seconds so that it ends on a second of the
// clock. The loops then wake together, and waking is most of what an idle daemon spends.
func OnTheSecond(from time.Time, wait time.Duration) time.Duration {
	if wait <= 0 || wait%time.Second != 0 {
		return wait
	}
	const early = 20 * time.Millisecond // a timer's clock is not quite the wall's
	return from.Add(wait + early).Truncate(time.Second).Sub(from)
}

// Sleep waits for d, ending on the second, or until wake (which may be nil) is ready. It returns false once ctx has ended.
func Sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-time.After(OnTheSecond(time.Now(), d)):
	case <-wake:
	}
	return ctx.Err() == nil
}

// Ready reports whether a channel that signals by closing has been closed.
func Ready(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
