package supervisor

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// rerunAfter is the wait before a loop that has returned is run again.
const rerunAfter = 5 * time.Second

// loop is work that goes on until its context ends.
type loop struct {
	name string
	run  func(context.Context, *heartbeat) error
}

// keepRunning holds a loop to the pulse until ctx ends. One that returns before then is run again, and the others go on.
func (d *daemon) keepRunning(ctx context.Context, l loop) {
	h := d.pulse.add(l.name)
	h.beat()
	for {
		err := l.run(ctx, h)
		if ctx.Err() != nil {
			h.idle() // a child gateway may drain for minutes yet
			return
		}
		h.ended()
		d.fault("run the "+l.name+" loop", cmp.Or(err, errors.New("it ended early")))
		if !h.rest(ctx, rerunAfter, nil) {
			return
		}
	}
}
