package supervisor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gofrs/flock"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/store"
)

// newQuietDaemon returns a daemon with no gateway and no port, since a fake clock stands still while a socket waits.
func newQuietDaemon(t *testing.T) *daemon {
	home := config.Home{Dir: t.TempDir()}
	check(t, os.Mkdir(home.RuntimeDir(), 0o700))
	check(t, os.WriteFile(home.ConfigFile(), []byte("gateway.kind = 'none'\nhttp.listen = ''\naudit.times = []"), 0o600))
	st, err := store.Open(t.Context(), home.Database())
	check(t, err)
	t.Cleanup(func() { st.Close() })
	d := newDaemon(Options{Home: home, Log: slog.New(slog.DiscardHandler)}, st)
	d.Gateways.Refresh(t.Context())
	return d
}

// runLoops runs the daemon's own loops, and the extra ones, until the test ends.
func runLoops(t *testing.T, d *daemon, extra map[string]loop.Func) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	loops := d.loops()
	maps.Copy(loops, extra)
	for name, work := range loops {
		running.Go(func() { d.liveness.Run(t.Context(), name, work, d.logError) })
	}
	synctest.Wait()
}

func wantLiveness(t *testing.T, d *daemon, want string) {
	t.Helper()
	synctest.Wait()
	if got := fmt.Sprint(d.liveness.Check()); got != want {
		t.Fatalf("the liveness check says %q, want %q", got, want)
	}
}

func wantStuckIncident(t *testing.T, d *daemon, want bool) {
	t.Helper()
	latest, err := d.Store.LatestIncident(t.Context(), incident.ClawsupStuck.Code, "daemon", "")
	check(t, err)
	if got := !latest.OpenedAt.IsZero() && latest.Present(); got != want {
		t.Errorf("the incident is %+v, want it open: %v", latest, want)
	}
}

func TestLoopsThatWaitOrWorkWithinTheirLimitAreLive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newQuietDaemon(t)
		otherSender := flock.New(filepath.Join(d.Home.RuntimeDir(), "outbox.lock"))
		check(t, otherSender.Lock())
		runLoops(t, d, map[string]loop.Func{"slow": func(ctx context.Context, h *loop.Heartbeat) error {
			h.Allow(2 * loop.WorkLimit)
			loop.Sleep(ctx, 2*loop.WorkLimit, nil)
			h.Wait(ctx, nil)
			return nil
		}})
		for minute := range 20 {
			if minute == 7 {
				check(t, otherSender.Close())
			}
			time.Sleep(time.Minute)
			wantLiveness(t, d, "<nil>")
		}
		wantStuckIncident(t, d, false)
	})
}

func TestLoopThatNeverBeatsIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newQuietDaemon(t)
		runLoops(t, d, map[string]loop.Func{"careless": func(ctx context.Context, _ *loop.Heartbeat) error {
			<-ctx.Done()
			return nil
		}})
		time.Sleep(loop.WorkLimit + time.Minute)
		wantLiveness(t, d, "the careless loop is stuck")
		wantStuckIncident(t, d, true)
	})
}

func TestPruneThatHangsIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newQuietDaemon(t)
		runLoops(t, d, nil)
		time.Sleep(30 * time.Second)
		check(t, d.Store.Update(t.Context(), func(*store.Tx) error {
			time.Sleep(loop.WorkLimit + 31*time.Second) // it prunes after a minute
			wantLiveness(t, d, "the prune loop is stuck")
			return nil
		}))
		wantLiveness(t, d, "<nil>")
	})
}

func TestLoopThatEndsIsRunAgain(t *testing.T) {
	for _, tt := range []struct {
		name     string
		result   error
		failures int
		reported bool
	}{
		{"one error", errors.New("broken"), 1, false},
		{"lasting error", errors.New("broken"), 20, true},
		{"early return", nil, 20, true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d, runs := newQuietDaemon(t), 0
				runLoops(t, d, map[string]loop.Func{"frail": func(ctx context.Context, h *loop.Heartbeat) error {
					runs++
					if runs > tt.failures {
						h.Wait(ctx, nil)
					}
					return tt.result
				}})
				wantLiveness(t, d, "the frail loop has ended")
				time.Sleep(time.Minute + time.Second)
				wantStuckIncident(t, d, tt.reported)
				time.Sleep(time.Minute)
				wantLiveness(t, d, "<nil>")
				wantStuckIncident(t, d, false)
			})
		})
	}
}
