// Package loop has what long-running loops share: heartbeats that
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
