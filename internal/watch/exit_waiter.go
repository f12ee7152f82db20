package watch

import (
	"context"
	"sync"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/record"
)

// exitWaiter wakes the watch when the gateway's process ends, while its manager still knows how.
type exitWaiter struct {
	wake    func()
	process record.Process
	cancel  context.CancelFunc
	waiting sync.WaitGroup
}

func (e *exitWaiter) follow(ctx context.Context, p record.Process) {
	if p == e.process {
		return
	}
	e.stop()
	if p.PID != 0 {
		ctx, e.cancel = context.WithCancel(ctx)
		e.waiting.Go(func() {
			// The manager needs a moment to notice as well.
			if ancestry.AwaitExit(ctx, p) == nil && loop.Delay(ctx, 20*time.Millisecond) == nil {
				e.wake()
			}
		})
	}
	e.process = p
}

func (e *exitWaiter) stop() {
	if e.cancel != nil {
		e.cancel()
	}
	e.waiting.Wait()
}
