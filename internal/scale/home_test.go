package scale

import (
	"context"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/audit"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/jobs"
	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/internal/store"
)

const channel = "[[notify]]\nname = 'ops'\nkind = 'webhook'\nurl = 'http://127.0.0.1:1/never-called'\n"

// home is what a daemon's parts share. Nothing sends its outbox.
type home struct {
	config.Home
	cfg   *config.Config
	store *store.Store
}

func newHome(t testing.TB, toml string) *home {
	h := &home{Home: config.Home{Dir: t.TempDir()}}
	h.configure(t, toml)
	var err error
	h.store, err = store.Open(t.Context(), h.Database())
	must(t, err)
	t.Cleanup(func() { h.store.Close() })
	return h
}

func (h *home) configure(t testing.TB, toml string) {
	var err error
	h.cfg, err = config.Parse(h.ConfigFile(), []byte(toml))
	must(t, err)
}

func (h *home) tracker() incident.Tracker {
	return incident.NewTracker(notify.NewRoutes(h.cfg), incident.Wording{})
}

func (h *home) auditor() audit.Auditor {
	mask := func(text string) string { return secret.Mask(text, h.cfg.Secrets...) }
	return audit.Auditor{Home: h.Home, Config: h.cfg, Store: h.store, Incidents: h.tracker(), Mask: mask}
}

func (h *home) update(t testing.TB, change func(*store.Tx) error) {
	t.Helper()
	must(t, h.store.Update(t.Context(), change))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (h *home) checkJobs(ctx context.Context, watchdog *jobs.Watchdog, now time.Time) error {
	return watchdog.Check(ctx, h.cfg, now, func(s incident.Snapshot) error { return h.tracker().Sync(ctx, h.store, s, now) })
}
