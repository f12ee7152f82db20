package loop

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestObservableWakesEachWatcherOnceForEachChange(t *testing.T) {
	var o Observable[int]
	o.Set(1) // with nobody watching
	value, first := o.Watch()
	_, second := o.Watch()
	if value != 1 || Ready(first) {
		t.Fatalf("before a change the value is %d, and ready is %v", value, Ready(first))
	}
	o.Set(2)
	value, later := o.Watch()
	if value != 2 || o.Get() != 2 || !Ready(first) || !Ready(second) || Ready(later) {
		t.Errorf("after a change the value is %d, and the watchers are ready: %v %v %v", value, Ready(first), Ready(second), Ready(later))
	}
}

func TestOnlyWaitsOfWholeSecondsEndOnTheSecond(t *testing.T) {
	const ms = time.Millisecond
	for _, tt := range []struct{ from, wait, want time.Duration }{
		{300 * ms, 5 * time.Second, 4700 * ms},
		{0, time.Second, time.Second},
		{990 * ms, time.Second, 1010 * ms}, // a timer that fired early does not make the next wait vanish
		{300 * ms, 250 * ms, 250 * ms},
		{300 * ms, 0, 0},
	} {
		if got := OnTheSecond(time.Unix(1e9, 0).Add(tt.from), tt.wait); got != tt.want {
			t.Errorf("%v from %v past the second: got %v, want %v", tt.wait, tt.from, got, tt.want)
		}
	}
}

func TestLivenessTellsWaitingFromStuck(t *testing.T) {
	for _, tt := range []struct {
		name string
		run  func(context.Context, *Heartbeat)
		want string
	}{
		{"waits", func(ctx context.Context, h *Heartbeat) { h.Wait(ctx, nil) }, "<nil>"},
		{"sleeps", func(ctx context.Context, h *Heartbeat) { h.Sleep(ctx, time.Hour, nil) }, "<nil>"},
		{"is allowed longer", func(_ context.Context, h *Heartbeat) { h.Allow(WorkLimit) }, "<nil>"},
		{"works on", func(context.Context, *Heartbeat) {}, "the test loop is stuck"},
		{"works on after a sleep", func(ctx context.Context, h *Heartbeat) { h.Sleep(ctx, time.Second, nil) }, "the test loop is stuck"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var l Liveness
				go l.Run(t.Context(), "test", func(ctx context.Context, h *Heartbeat) error {
					tt.run(ctx, h)
					<-ctx.Done()
					return nil
				}, func(activity string, err error) { t.Errorf("cannot %s: %v", activity, err) })
				time.Sleep(WorkLimit + time.Minute)
				if got := fmt.Sprint(l.Check()); got != tt.want {
					t.Errorf("got %q, want %q", got, tt.want)
				}
			})
		})
	}
}
