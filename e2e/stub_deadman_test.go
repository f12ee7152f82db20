package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

// deadman is a dead-man service, which the daemon pings once in each probe interval while all is well.
type deadman struct {
	*httptest.Server
	pings atomic.Int64
}

// deadmanKey is the secret part of the URL.
const deadmanKey = "the-private-ping-key"

func newDeadman(t testing.TB) *deadman {
	d := &deadman{}
	d.Server = httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { d.pings.Add(1) }))
	t.Cleanup(d.Close)
	return d
}

// toml returns the [watch] table that makes the daemon ping it.
func (d *deadman) toml() string {
	return fmt.Sprintf("[watch]\ndeadman_url = %q\ndeadman_interval = %q", d.URL+"/"+deadmanKey, standinProbeInterval)
}

// awaitPings waits until the daemon has gone on pinging for n more intervals.
// It pings only while its watch finds the gateway healthy or paused, and no incident of the gateway or of clawsup stops it.
func (d *deadman) awaitPings(t testing.TB, n int64) {
	t.Helper()
	last := d.pings.Load() + n + 1 // the first may come at once
	waitFor(t, fmt.Sprintf("%d more pings", n), func() bool { return d.pings.Load() >= last })
}
