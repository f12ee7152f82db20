package supervisor

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// incidentTick bounds how long a change that another process made, and did not announce, goes unseen.
const incidentTick = 15 * time.Second

// Tracker returns the book in which a command raises and resolves incidents.
func Tracker(home config.Home, cfg *config.Config) incident.Tracker {
	return incident.NewTracker(notify.NewRoutes(cfg), where(home))
}

// where names this clawsup in a message.
func where(home config.Home) string {
	host, _ := os.Hostname() // only a label
	return host + ", profile " + cmp.Or(home.Profile, "default")
}

func (d *daemon) book() incident.Tracker { return Tracker(d.Home, d.config.get()) }
func (d *daemon) routes() notify.Routes  { return notify.NewRoutes(d.config.get()) }

// report records whether a problem is present, even when the store has failed.
// Call it on every observation, but never inside a transaction.
func (d *daemon) report(ctx context.Context, p incident.Problem, present bool, r incident.Report) {
	r.Detail, r.Action, r.Evidence = d.mask(r.Detail), d.mask(r.Action), d.mask(r.Evidence)
	d.reporter.Set(ctx, p, present, r)
}

// noteStoreFault has store_failed raised if err calls for it. It never waits.
func (d *daemon) noteStoreFault(err error) {
	if store.Unusable(err) {
		select {
		case d.storeFaults <- err:
		default:
		}
	}
}

// openStore opens the daemon's store. One that is full, locked or damaged must
// not end supervision, so it is returned all the same, with its fault.
func openStore(ctx context.Context, home config.Home) (st *store.Store, fault, err error) {
	if st, err = store.Open(ctx, home.Database()); store.Unusable(err) {
		fault = err
		st, err = store.OpenUnusable(home.Database())
	}
	return st, fault, err
}

func (d *daemon) alertsPart() part {
	d.reporter, d.storeFaults = incident.NewReporter(d.store, d.book, d.Log), make(chan error, 1)
	loops := []loop{{"incident", d.tickIncidents}}
	return part{foreground: true, loops: loops, report: d.reportAlerts, routes: func(server *control.Server) {
		control.Handle(server, control.Incidents, func(ctx context.Context, _ control.Caller, _ control.None) ([]record.Incident, error) {
			return d.reporter.Open(ctx)
		})
	}}
}

func (d *daemon) tickIncidents(ctx context.Context, h *heartbeat) error {
	suspect := true // an earlier daemon may have been stuck
	for {
		changed, wait := d.store.Changed(), incidentTick
		h.beat()
		if stuck := d.pulse.check(); stuck != nil || suspect {
			d.reportPulse(ctx, stuck)
			suspect = stuck != nil
		}
		if next := d.reporter.Tick(ctx); !next.IsZero() {
			wait = min(wait, time.Until(next))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-time.After(wait):
		case err := <-d.storeFaults:
			d.reporter.StoreFailed(ctx, err)
		}
	}
}

func (d *daemon) reportAlerts(ctx context.Context, status *record.Status) error {
	status.Routes = d.routes().Describe(d.chats(d.config.get()))
	open, unread := d.reporter.Open(ctx)
	status.Incidents = append(status.Incidents, open...)
	var err error
	status.Outbox, err = d.store.Outbox(ctx, status.Time)
	return errors.Join(unread, err)
}
