package loop

import (
	"context"
	"math"
	"time"
)

// Forever is a wait that never runs out.
const Forever time.Duration = math.MaxInt64

// Until is the wait for a time, where the zero time is never.
func Until(t time.Time) time.Duration {
	if t.IsZero() {
		return Forever
	}
	return time.Until(t)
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

// Delay waits for exactly d, and returns ctx's error if that ends first.
func Delay(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}

// Offer sends value on ch if there is room, and never waits.
func Offer[T any](ch chan<- T, value T) {
	select {
	case ch <- value:
	default:
	}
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
