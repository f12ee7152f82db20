package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/web"
	"github.com/clawsup/clawsup/metrics"
)

// portRetry is how often a port that could not be opened is tried again.
const portRetry = 3 * time.Second

// publisher shows the daemon's state to the outside: on the HTTP port, and by push.
type publisher struct {
	*daemon
	exporter *metrics.Exporter
	// address is where the port is open, and empty while it is not.
	address *latest[string]
	// pushFault is why the latest push failed.
	pushFault *latest[error]
}

func (d *daemon) httpPart() part {
	p := &publisher{daemon: d, exporter: metrics.NewExporter(), address: newLatest(""), pushFault: newLatest[error](nil)}
	return part{
		loops: []loop{{"HTTP port", p.keepPortOpen}, {"push", p.push}},
		report: func(_ context.Context, status *record.Status) error {
			status.Daemon.Listen = p.address.get()
			return p.pushFault.get()
		},
	}
}

// keepPortOpen serves on the configured address. Trouble with it is an incident, and never ends the daemon.
func (p *publisher) keepPortOpen(ctx context.Context, h *heartbeat) error {
	for ctx.Err() == nil {
		cfg, reloaded := p.config.watch()
		var err error
		switch {
		case cfg.HTTP.Listen == "":
			p.reportPort(ctx, nil)
			h.await(ctx, reloaded)
		case cfg.HTTP.Unusable:
			err = errors.New("the token under [http] cannot be read, so the port stays closed; `clawsup config check` says why")
		default:
			err = p.serve(ctx, h, cfg.HTTP)
		}
		if err != nil {
			p.reportPort(ctx, err)
			h.rest(ctx, portRetry, reloaded)
		}
	}
	return nil
}

// serve answers until ctx ends, or the config asks for another address.
func (p *publisher) serve(ctx context.Context, h *heartbeat, opened config.HTTP) error {
	listener, err := net.Listen("tcp", opened.Listen)
	if err != nil {
		return fmt.Errorf("cannot open the HTTP port: %w", err)
	}
	p.address.set(listener.Addr().String())
	defer p.address.set("")
	// A port is never guarded by settings that were checked for another address.
	applies := func(now config.HTTP) bool { return now.Listen == opened.Listen && !now.Unusable }
	site := p.site(func() config.HTTP {
		if now := p.config.get().HTTP; applies(now) {
			return now
		}
		return config.HTTP{Listen: opened.Listen, Unusable: true}
	})
	serving, stop := context.WithCancel(ctx)
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- site.Serve(serving, listener) }()
	p.reportPort(ctx, nil)
	h.idle()
	defer h.beat()
	for {
		cfg, reloaded := p.config.watch()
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

func (p *publisher) site(settings func() config.HTTP) *web.Site {
	return &web.Site{Host: p.host, Settings: settings, Health: p.pulse.check, Metrics: p.scrape, Status: p.status, Store: p.store, Mask: p.mask}
}

func (p *publisher) reportPort(ctx context.Context, err error) {
	p.fault("serve HTTP", err)
	report := incident.Report{Subject: "http"}
	if err != nil {
		report.Detail, report.Action = err.Error(), "clawsup goes on supervising, and keeps trying the port."
	}
	p.report(ctx, incident.HTTPUnavailable, err != nil, report)
}

// scrape returns the metrics page. It reads what the loops and the store already know, and probes nothing.
func (p *publisher) scrape(ctx context.Context) []byte {
	sample := metrics.Sample{Status: p.status(ctx), Secrets: p.secrets()}
	counters, unread := p.store.Counters(ctx)
	histograms, err := p.store.Histograms(ctx)
	if err = errors.Join(unread, err); err == nil {
		sample.Totals = &metrics.Totals{Counters: counters, Histograms: histograms}
	}
	p.fault("read the stored metrics", err)
	return p.exporter.Page(sample)
}
