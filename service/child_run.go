package service

import (
	"context"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	// stableAfter is how long a gateway must live for its death to be the first in a row.
	stableAfter = time.Minute
	maxBackoff  = time.Minute
	// termEvery is how often SIGTERM is repeated, and rotateEvery how often the log's size is checked.
	termEvery   = 2 * time.Second
	rotateEvery = 10 * time.Second
)

// backoff is the wait after so many deaths in a row.
func backoff(deaths int) time.Duration {
	if deaths < 3 {
		return 0
	}
	return min(time.Second<<min(deaths-3, 10), maxBackoff)
}

// Run keeps the gateway running until ctx ends. Then it stops the gateway, and
// returns once that has drained.
func (c *Child) Run(ctx context.Context) error {
	c.mu.Lock()
	last, running := c.saved.Process, c.running
	c.mu.Unlock()
	if running {
		c.watch(ctx, adopt(last))
	} else if ownsGroup(last) {
		endGroup(last.PID, time.Now())
	}
	for c.awaitTurn(ctx) {
		if g, err := c.spawn(); err != nil {
			c.log.logError(err.Error())
			c.recordExit(err.Error(), 0)
		} else {
			c.watch(ctx, g)
		}
	}
	return c.updateState(func(s *childState) { s.KeepStopped = false })
}

// awaitTurn waits until a gateway is due, and returns false if ctx ends first.
func (c *Child) awaitTurn(ctx context.Context) bool {
	for ctx.Err() == nil {
		c.mu.Lock()
		keepStopped, wait := c.saved.KeepStopped, time.Until(c.notBefore)
		c.mu.Unlock()
		var due <-chan time.Time
		if !keepStopped {
			if wait <= 0 {
				return true
			}
			due = time.After(wait)
		}
		select {
		case <-due:
		case <-c.wake:
		case <-ctx.Done():
		}
	}
	return false
}

func (c *Child) spawn() (*childProcess, error) {
	output := c.log.open()
	defer output.Close()
	return startGateway(c.options(), output, func(p record.Process) error {
		return c.updateState(func(s *childState) { s.Process, s.Stopping, c.running = p, s.KeepStopped, true })
	})
}

// watch returns when the gateway and its process group have ended.
func (c *Child) watch(ctx context.Context, g *childProcess) {
	loop.Offer(c.changed, struct{}{})
	ticker := time.NewTicker(rotateEvery)
	defer ticker.Stop()
	shutdown := ctx.Done()
	var deadline time.Time // zero until the stop begins
	var overdue <-chan time.Time
	for {
		if deadline.IsZero() && (c.savedState().Stopping || ctx.Err() != nil) {
			limit := c.options().StopTimeout
			deadline, overdue = time.Now().Add(limit), time.After(limit)
			ticker.Reset(termEvery)
			g.term()
		}
		select {
		case end := <-g.ended:
			if !end.maybeWrapper {
				deadline = time.Time{}
			}
			endGroup(g.process.PID, deadline)
			c.recordExit(end.description, time.Since(g.began))
			return
		case <-shutdown:
			shutdown = nil
			_ = c.updateState(func(s *childState) { s.Stopping = true }) // the stop goes ahead even unrecorded
		case <-c.wake:
		case <-overdue:
			_ = ancestry.Signal(g.process, syscall.SIGKILL)
		case <-ticker.C:
			c.log.rotate()
			if !deadline.IsZero() && !c.opts.TermOnce {
				g.term()
			}
		}
	}
}

// recordExit notes a death or a failed start, and when to try again.
func (c *Child) recordExit(how string, lived time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if lived >= stableAfter {
		c.deaths = 0
	}
	if !c.running || !c.saved.Stopping {
		c.deaths++
		c.notBefore = time.Now().Add(backoff(c.deaths))
	}
	c.running, c.exit = false, how
	loop.Offer(c.changed, struct{}{})
}
