// Package supervisor is the daemon: it wires clawsup's parts into one group,
// and watches the gateway with one state machine.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/oklog/run"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
	"github.com/clawsup/clawsup/restart"
)

// ErrRunning means that another daemon has the home.
var ErrRunning = errors.New("a clawsup daemon is already running")

// Options says which clawsup to run.
type Options struct {
	Home    config.Home
	Version string
	Log     *slog.Logger
	// Foreground runs only what a restart needs, for a command that found no daemon.
	Foreground bool
}

// daemon is what the parts share.
type daemon struct {
	Options
	host    string
	started time.Time
	store   *store.Store
	parts   []part

	// source is set by Run, and then belongs to the reload loop.
	source *config.Source
	// config is the config in force.
	config *latest[*config.Config]
	// gateway is the gateway as it was last found.
	gateway *latest[located]
	// locating keeps an older search for the gateway from overwriting a newer one.
	locating sync.Mutex
	// seen is the watch's latest verdict. It is set again only when it changes.
	seen  *latest[record.GatewayStatus]
	pulse *pulse
	// restarts is set by the restart's part. nudge makes the watch look now.
	restarts *restart.Manager
	nudge    chan struct{}
	// sender, reporter and storeFaults are set by the outbox's and the alerts' parts.
	sender      *notify.Sender
	reporter    *incident.Reporter
	storeFaults chan error
	// lastFaults has the last error that fault logged for each activity.
	lastFaults sync.Map
}

// part is one concern of the daemon. Making one must start and write nothing,
// since a status with no daemon makes them all. Every field is optional.
type part struct {
	loops []loop
	// report fills in the part's share of a status, quickly. It is also called when no loop runs.
	report func(context.Context, *record.Status) error
	// routes adds the part's calls to the control socket.
	routes func(*control.Server)
	// foreground parts also run under Options.Foreground.
	foreground bool
}

func newDaemon(options Options, cfg *config.Config, st *store.Store) *daemon {
	d := &daemon{
		Options: options,
		started: time.Now(),
		store:   st,
		config:  newLatest(cfg),
		gateway: newLatest(located{}),
		seen:    newLatest(record.GatewayStatus{}),
		nudge:   make(chan struct{}, 1),
		pulse:   &pulse{},
	}
	d.host, _ = os.Hostname() // only a label
	d.parts = []part{
		d.statusPart(),
		d.restartPart(),
		d.watchPart(),
		d.alertsPart(),
		d.outboxPart(),
		d.machinePart(),
		d.httpPart(),
		d.reloadPart(),
		d.jobsPart(),
		d.automationsPart(),
		d.auditPart(),
		d.pulsePart(),
	}
	return d
}

// Run is the daemon. It returns nil when ctx ends, after a child gateway has drained.
func Run(ctx context.Context, options Options) error {
	lock, err := lockHome(options.Home)
	if err != nil {
		return err
	}
	defer lock.Close()
	st, storeFault, err := openStore(ctx, options.Home)
	if err != nil {
		return err
	}
	defer st.Close()
	server, err := control.Listen(options.Home.Socket())
	if err != nil {
		return err
	}
	source := config.NewSource(options.Home.ConfigFile())
	d := newDaemon(options, source.Load(), st)
	d.source = source
	d.acceptConfig() // before any work, which may kill us; the reload loop tries again
	d.noteStoreFault(storeFault)
	d.refreshGateway(ctx)
	d.Log.Info("started", "version", d.Version, "home", d.Home.Dir)
	defer d.Log.Info("stopped")
	return d.run(ctx, server)
}

func (d *daemon) run(ctx context.Context, server *control.Server) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var group run.Group
	add := func(l loop) {
		group.Add(func() error {
			d.keepRunning(ctx, l)
			return nil
		}, func(error) { stop() })
	}
	for _, p := range d.parts {
		if d.Foreground && !p.foreground {
			continue
		}
		if p.routes != nil {
			p.routes(server)
		}
		for _, l := range p.loops {
			add(l)
		}
	}
	add(loop{"control socket", func(ctx context.Context, h *heartbeat) error {
		h.idle() // it only waits for callers, each of which gets a goroutine
		return server.Serve(ctx)
	}})
	return group.Run()
}

// lockHome makes this process the home's only daemon, until the lock is closed or the process dies.
func lockHome(home config.Home) (*flock.Flock, error) {
	if err := home.Create(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(home.Runtime(), 0o700); err != nil {
		return nil, fmt.Errorf("cannot prepare clawsup's home: %w", err)
	}
	lock := flock.New(filepath.Join(home.Runtime(), "daemon.lock"))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("cannot lock clawsup's home: %w", err)
	case !locked:
		return nil, fmt.Errorf("%w for %s; see `clawsup status`", ErrRunning, home.Dir)
	}
	return lock, nil
}

// fault logs what went wrong in one of a loop's activities, once for as long as
// it stays the same. Call it with nil after a success.
func (d *daemon) fault(activity string, err error) {
	if err == nil {
		d.lastFaults.Delete(activity)
		return
	}
	if errors.Is(err, context.Canceled) {
		return
	}
	d.noteStoreFault(err)
	if last, _ := d.lastFaults.Swap(activity, err.Error()); last != err.Error() {
		d.Log.Error("cannot "+activity, "error", d.mask(err.Error()))
	}
}
