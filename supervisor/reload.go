package supervisor

import (
	"context"
	"maps"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/ops"
)

const (
	// fileTick is how often a config file is looked at.
	fileTick = time.Second
	// acceptRetry is how often a copy of the config that could not be written is tried again.
	acceptRetry = time.Minute
)

// reload takes up changes to config.toml and to the files of its secrets. A bad one is reported, and the old one kept.
func (d *daemon) reload(ctx context.Context, h *loop.Heartbeat) error {
	// saving outlasts an editor's save, in which a file is empty, missing or half written.
	const saving = 100 * time.Millisecond
	d.reportConfig(ctx, d.Config.Get())
	retryAt := d.acceptConfig()
	for h.Sleep(ctx, fileTick, nil) {
		if !retryAt.IsZero() && time.Now().After(retryAt) {
			retryAt = d.acceptConfig()
		}
		if !d.source.Changed() {
			continue
		}
		before := d.source.Stamps()
		if !h.Sleep(ctx, saving, nil) || !maps.Equal(before, d.source.Stamps()) {
			continue
		}
		cfg := d.source.Load()
		retryAt = d.acceptConfig()
		d.Config.Set(cfg)
		d.Gateways.Refresh(ctx)
		d.reportConfig(ctx, cfg)
		if cfg.FileProblems == nil {
			d.options.Log.Info("took up the new config")
		}
	}
	return nil
}

// acceptConfig keeps the copy for the next daemon. It returns when to try again, which is zero after a success.
func (d *daemon) acceptConfig() time.Time {
	err := d.source.Accept()
	d.logError("keep a copy of the config", err)
	if err != nil {
		return time.Now().Add(acceptRetry)
	}
	return time.Time{}
}

func (d *daemon) reportConfig(ctx context.Context, cfg *config.Config) {
	var fault error
	action := "took up the config"
	switch {
	case cfg.FileProblems != nil:
		fault, action = cfg.FileProblems, ops.FallbackAction(cfg)
	case cfg.UnresolvedSecrets != nil:
		fault, action = cfg.UnresolvedSecrets, "goes on with the secret that it last read, or else without what needs it"
	}
	report := incident.ReportOf("config.toml", fault)
	report.Action = action
	d.logError("take up the whole config", fault)
	d.Incidents.Set(ctx, incident.ClawsupConfigInvalid, fault != nil, report)
}
