package supervisor

import (
	"context"
	"os"
	"sync"

	sd "github.com/coreos/go-systemd/v22/daemon"

	"github.com/clawsup/clawsup/internal/incident"
)

// pulse knows whether the daemon's loops are making progress.
type pulse struct {
	mu    sync.Mutex // guards loops
	loops []*heartbeat
}

func (p *pulse) add(name string) *heartbeat {
	p.mu.Lock()
	defer p.mu.Unlock()
	h := &heartbeat{name: name}
	p.loops = append(p.loops, h)
	return h
}

// check returns an error that names a loop which is stuck or has ended.
func (p *pulse) check() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, h := range p.loops {
		if err := h.check(); err != nil {
			return err
		}
	}
	return nil
}

func (d *daemon) pulsePart() part {
	return part{loops: []loop{{"systemd watchdog", d.feedWatchdog}}}
}

// reportPulse tells the owner of a loop that makes no progress, since only systemd has a watchdog.
func (d *daemon) reportPulse(ctx context.Context, stuck error) {
	report := incident.Report{Subject: "daemon"}
	if stuck != nil {
		report.Detail, report.Action = sentence(stuck.Error()), "goes on with its other work"
	}
	d.report(ctx, incident.ClawsupStuck, stuck != nil, report)
}

// feedWatchdog tells systemd that we are up, and then, while every loop makes progress, that we are alive.
func (d *daemon) feedWatchdog(ctx context.Context, h *heartbeat) error {
	if os.Getenv("NOTIFY_SOCKET") == "" {
		h.await(ctx, nil)
		return nil
	}
	tell := func(state string) {
		_, err := sd.SdNotify(false, state)
		d.fault("notify systemd", err)
	}
	tell(sd.SdNotifyReady)
	// A stopping service is not held to the watchdog, and a child gateway may drain for minutes.
	defer tell(sd.SdNotifyStopping)
	limit, err := sd.SdWatchdogEnabled(false)
	d.fault("read systemd's watchdog interval", err)
	if limit == 0 {
		h.await(ctx, nil)
	}
	for h.rest(ctx, limit/4, nil) {
		stuck := d.pulse.check()
		d.fault("feed systemd's watchdog", stuck)
		if stuck == nil {
			tell(sd.SdNotifyWatchdog)
		}
	}
	return nil
}
