package watch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"
)

const (
	// The channels that the breaker held get connectProbes probe intervals to come back, within these bounds.
	connectProbes                  = 12
	minConnectTime, maxConnectTime = 15 * time.Second, time.Minute
	// liftLimit bounds one try, during which the gateway is not probed.
	liftLimit = 10 * time.Second
)

// breakerWatch follows the channels that one start of the gateway has kept off, because of unclean boots before it.
type breakerWatch struct {
	servedAt time.Time // tells which start
	// seen has every channel that was suppressed. awaited are those that are not back yet, and lost those that did not come in time.
	seen, awaited, lost []string
	// lifted means that the watch has started one of them.
	lifted            bool
	firstTry, lastTry time.Time
}

// note takes in what a gateway that began to serve at servedAt says is suppressed.
func (b *breakerWatch) note(servedAt time.Time, suppressed []string) {
	if !servedAt.Equal(b.servedAt) {
		*b = breakerWatch{servedAt: servedAt}
	}
	for _, name := range suppressed {
		if !slices.Contains(b.seen, name) {
			b.seen, b.awaited, b.firstTry = append(b.seen, name), append(b.awaited, name), time.Time{}
		}
	}
}

// remaining says which channels have not come back. It is empty if all have.
func (b *breakerWatch) remaining() string {
	if len(b.lost) == 0 {
		return ""
	}
	return fmt.Sprintf("The gateway is up again, but %s did not connect, so the agent cannot hear you there. "+
		"Run `openclaw channels status` to see why.", english.OxfordWordSeries(b.lost, "and"))
}

// stayedUp reports whether the gateway has served for long enough to be trusted with its channels. Under a pause it has not.
func (m machine) stayedUp() bool { return m.steady() && m.outage.over && !m.crashLoop }

// liftBreaker starts the channels that the gateway keeps off after unclean boots, and follows them until they connect.
// It gives up after a while: the gateway lifts the breaker itself in the end, and channel_down tells what is left.
func (w *watcher) liftBreaker(ctx context.Context, g target) {
	b, now, probe := &w.breaker, w.last.at, w.limits().ProbeInterval.Duration
	b.note(w.machine.process.servedAt, w.last.Health.Suppressed)
	if !w.machine.stayedUp() {
		b.firstTry = time.Time{}
		return
	}
	if len(b.awaited) == 0 || now.Sub(b.lastTry) < time.Second/2 {
		return
	}
	if b.firstTry.IsZero() {
		b.firstTry = now
	}
	ctx, cancel := context.WithTimeout(ctx, liftLimit)
	defer cancel()
	var err error
	b.awaited, err = g.LiftBreaker(ctx, b.awaited)
	b.lastTry = time.Now()
	b.lifted = b.lifted || err == nil && len(b.awaited) > 0
	if now.Sub(b.firstTry) >= min(max(connectProbes*probe, minConnectTime), maxConnectTime) {
		w.LogError("start the channels that the gateway's breaker holds", err)
		b.lost, b.awaited = append(b.lost, b.awaited...), nil
	}
}
