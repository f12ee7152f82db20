package supervisor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/web"
	"github.com/clawsup/clawsup/metrics"
)

// portRetry is how often a port that could not be opened is tried again.
const portRetry = 3 * time.Second

// keepPortOpen serves on the configured address. Trouble with it is an incident, and never ends the daemon.
func (d *daemon) keepPortOpen(ctx context.Context, h *loop.Heartbeat) error {
	for ctx.Err() == nil {
		cfg, reloaded := d.Config.Watch()
		var err error
		switch {
		case cfg.HTTP.Listen == "":
			d.reportPort(ctx, nil)
			h.Wait(ctx, reloaded)
		case cfg.HTTP.SecretUnreadable:
			err = errors.New("the token under [http] cannot be read, so the port stays closed; `clawsup config check` says why")
		default:
			err = d.serve(ctx, h, cfg.HTTP)
		}
		if err != nil {
			d.reportPort(ctx, err)
			h.Sleep(ctx, portRetry, reloaded)
		}
	}
	return nil
}

// serve answers until ctx ends, or the config asks for another address.
func (d *daemon) serve(ctx context.Context, h *loop.Heartbeat, opened config.HTTP) error {
	listener, err := listen(d.Home, opened)
	if err != nil {
		return fmt.Errorf("cannot open the HTTP port: %w", err)
	}
	d.httpAddress.Set(listener.Addr().String())
	defer d.httpAddress.Set("")
	// A port is never guarded by settings that were checked for another address.
	applies := func(now config.HTTP) bool {
		return now.Listen == opened.Listen && now.ListenGiven == opened.ListenGiven && !now.SecretUnreadable
	}
	settings := func() config.HTTP {
		if now := d.Config.Get().HTTP; applies(now) {
			return now
		}
		return config.HTTP{Listen: opened.Listen, SecretUnreadable: true}
	}
	site := &web.Site{
		Host: d.Host, Settings: settings, Health: d.liveness.Check, Metrics: d.scrape,
		Status: d.status, Store: d.Store, AuditsDir: d.Home.AuditsDir(), Secrets: d.Gateways.Secrets,
	}
	serving, stop := context.WithCancel(ctx)
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- site.Serve(serving, listener) }()
	d.reportPort(ctx, nil)
	h.Idle()
	defer h.Beat()
	for {
		cfg, reloaded := d.Config.Watch()
		if !applies(cfg.HTTP) {
			stop()
		}
		select {
		case <-reloaded:
		case err := <-ended:
			return err
		}
	}
}

func (d *daemon) reportPort(ctx context.Context, err error) {
	d.logError("serve HTTP", err)
	report := incident.Report{Subject: "http"}
	if err != nil {
		report.Detail, report.Action = err.Error(), "goes on with its other work, and keeps trying the port"
	}
	d.Incidents.Set(ctx, incident.HTTPUnavailable, err != nil, report)
}

// scrape returns the metrics page. It reads what the loops and the store already know, and probes nothing.
func (d *daemon) scrape(ctx context.Context) []byte {
	sample := metrics.Sample{Status: d.status(ctx), Secrets: d.Gateways.Secrets()}
	counters, countersErr := d.Store.Counters(ctx)
	histograms, err := d.Store.Histograms(ctx)
	if err = errors.Join(countersErr, err); err == nil {
		sample.Totals = &metrics.Totals{Counters: counters, Histograms: histograms}
	}
	d.logError("read the stored metrics", err)
	return d.exporter.Page(sample)
}
