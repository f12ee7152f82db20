// Package supervisor is the daemon. It wires clawsup's parts together, and runs their loops in one group.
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

	"github.com/gofrs/flock"
	"github.com/oklog/run"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/gateway"
	"github.com/clawsup/clawsup/internal/jobs"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/ops"
	"github.com/clawsup/clawsup/internal/store"
	"github.com/clawsup/clawsup/internal/watch"
	"github.com/clawsup/clawsup/metrics"
	"github.com/clawsup/clawsup/restart"
)

// Options says which clawsup to run.
type Options struct {
	Home    config.Home
	Version string
	Log     *slog.Logger
	// Foreground runs only what a restart needs, for a command that found no daemon.
	Foreground bool
}

// daemon is what the loops share.
type daemon struct {
	*ops.Local
	options Options

	// source belongs to the reload loop.
	source   *config.Source
	restarts *restart.Manager
	monitor  *watch.Monitor
	sender   *notify.Sender
	exporter *metrics.Exporter
	liveness loop.Liveness

	// httpAddress is where the port is open, and empty while it is not. pushErr is why the latest push failed.
	httpAddress loop.Observable[string]
	pushErr     loop.Observable[error]
	// storeErrors takes an error that calls for store_failed to the incident loop.
	storeErrors chan error
	// lastErrors has the last error that was logged for each activity.
	lastErrors sync.Map
}

func newDaemon(options Options, st *store.Store) *daemon {
	source := config.NewSource(options.Home.ConfigFile())
	d := &daemon{
		Local:       ops.NewLocal(options.Home, source.Load(), st, options.Log),
		options:     options,
		source:      source,
		exporter:    metrics.NewExporter(),
		storeErrors: make(chan error, 1),
	}
	d.sender = d.NewSender(d.logError)
	d.restarts = d.newRestartManager()
	d.monitor = watch.NewMonitor(watch.Options{
		Home: d.Home, Store: st, Config: d.Config, Gateways: d.Gateways, Restarts: d.restarts, Incidents: d.Incidents, LogError: d.logError,
	})
	return d
}

// loops names all the work that the daemon does by itself.
func (d *daemon) loops() map[string]loop.Func {
	loops := map[string]loop.Func{
		"restart":      d.runRestarts,
		"incident":     d.tickIncidents,
		"outbox":       d.sendOutbox,
		"spare outbox": d.sendSpareOutbox,
	}
	if d.options.Foreground {
		return loops
	}
	j := &jobLoops{daemon: d, watchdog: jobs.NewWatchdog(d.Home, d.Store, d.Journal)}
	maps.Copy(loops, map[string]loop.Func{
		"child":            d.runChild,
		"watch":            d.monitor.Watch,
		"checkup":          d.monitor.CheckServing,
		"agent":            d.monitor.CheckAgent,
		"database":         d.monitor.CheckDatabases,
		"edit":             d.monitor.CheckEdits,
		"machine":          d.monitor.SampleResources,
		"memory":           d.monitor.CheckMemory,
		"dead-man":         d.pingDeadman,
		"schedule":         j.schedule,
		"job watchdog":     j.watch,
		"prune":            d.prune,
		"automation":       d.followAutomations,
		"audit":            d.writeAudits,
		"HTTP port":        d.keepPortOpen,
		"push":             d.push,
		"reload":           d.reload,
		"systemd watchdog": d.feedWatchdog,
	})
	return loops
}

// Run is the daemon. It returns nil when ctx ends, after a child gateway has drained.
func Run(ctx context.Context, options Options) error {
	lock, err := lockHome(options.Home)
	if err != nil {
		return err
	}
	defer lock.Close()
	// A store that is full, locked or damaged must not end supervision.
	st, storeErr := store.Open(ctx, options.Home.Database())
	err = storeErr
	if store.Unusable(storeErr) {
		st, err = store.OpenUnusable(options.Home.Database())
	}
	if err != nil {
		return err
	}
	defer st.Close()
	server, err := control.Listen(options.Home.Socket())
	if err != nil {
		return err
	}
	d := newDaemon(options, st)
	d.acceptConfig() // before any work, which may kill us; the reload loop tries again
	d.noteStoreError(storeErr)
	d.logError("remove what a rehearsal has left", gateway.RemoveTrials(d.Home))
	d.Gateways.Refresh(ctx)
	d.options.Log.Info("started", "version", d.options.Version, "home", d.Home.Dir)
	defer d.options.Log.Info("stopped")
	return d.run(ctx, server)
}

func (d *daemon) run(ctx context.Context, server *control.Server) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	d.addRoutes(server)
	loops := d.loops()
	loops["control socket"] = func(ctx context.Context, h *loop.Heartbeat) error {
		h.Idle() // it only waits for callers, each of which gets a goroutine
		return server.Serve(ctx)
	}
	var group run.Group
	for name, work := range loops {
		group.Add(func() error {
			d.liveness.Run(ctx, name, work, d.logError)
			return nil
		}, func(error) { stop() })
	}
	return group.Run()
}

func (d *daemon) runChild(ctx context.Context, h *loop.Heartbeat) error {
	return d.Gateways.RunChild(ctx, h, d.monitor.Wake, d.logError)
}

// lockHome makes this process the home's only daemon, until the lock is closed or the process dies.
func lockHome(home config.Home) (*flock.Flock, error) {
	if err := home.Create(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(home.RuntimeDir(), 0o700); err != nil {
		return nil, fmt.Errorf("cannot prepare clawsup's home: %w", err)
	}
	lock := flock.New(filepath.Join(home.RuntimeDir(), "daemon.lock"))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("cannot lock clawsup's home: %w", err)
	case !locked:
		return nil, fmt.Errorf("%w for %s; see `clawsup status`", control.ErrRunning, home.Dir)
	}
	return lock, nil
}

// logError is the daemon's loop.ErrorLog. It also has store_failed raised if err calls for that.
func (d *daemon) logError(activity string, err error) {
	if err == nil {
		d.lastErrors.Delete(activity)
		return
	}
	if errors.Is(err, context.Canceled) {
		return
	}
	d.noteStoreError(err)
	if last, _ := d.lastErrors.Swap(activity, err.Error()); last != err.Error() {
		d.options.Log.Error("cannot "+activity, "error", d.Gateways.Mask(err.Error()))
	}
}
