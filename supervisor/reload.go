package supervisor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	// fileTick is how often a config file is looked at.
	fileTick = time.Second
	// acceptRetry is how often a copy of the config that could not be written is tried again.
	acceptRetry = time.Minute
)

func (d *daemon) reloadPart() part {
	return part{loops: []loop{{"reload", d.reload}}, report: func(context.Context, *record.Status) error {
		if warning := ConfigWarning(d.config.get()); warning != "" {
			return errors.New(warning)
		}
		return nil
	}}
}

// reload takes up changes to config.toml and to the files of its secrets. A bad one is reported, and the old one kept.
func (d *daemon) reload(ctx context.Context, h *heartbeat) error {
	// saving outlasts an editor's save, in which a file is empty, missing or half written.
	const saving = 100 * time.Millisecond
	d.reportConfig(ctx, d.config.get())
	retryAt := d.acceptConfig()
	for h.rest(ctx, fileTick, nil) {
		if !retryAt.IsZero() && time.Now().After(retryAt) {
			retryAt = d.acceptConfig()
		}
		if !d.source.Changed() {
			continue
		}
		before := d.source.Stamps()
		if !h.rest(ctx, saving, nil) || !maps.Equal(before, d.source.Stamps()) {
			continue
		}
		cfg := d.source.Load()
		retryAt = d.acceptConfig()
		d.config.set(cfg)
		d.refreshGateway(ctx)
		d.reportConfig(ctx, cfg)
		if cfg.Fault == nil {
			d.Log.Info("took up the new config")
		}
	}
	return nil
}

// acceptConfig keeps the copy for the next daemon. It returns when to try again, which is zero after a success.
func (d *daemon) acceptConfig() time.Time {
	err := d.source.Accept()
	d.fault("keep a copy of the config", err)
	if err != nil {
		return time.Now().Add(acceptRetry)
	}
	return time.Time{}
}

func (d *daemon) reportConfig(ctx context.Context, cfg *config.Config) {
	var fault error
	report := incident.Report{Subject: "config.toml", Action: "took up the config"}
	switch {
	case cfg.Fault != nil:
		fault, report.Action = cfg.Fault, fallbackAction(cfg)
	case cfg.Unresolved != nil:
		fault, report.Action = cfg.Unresolved, "goes on with the secret that it last read, or else without what needs it"
	}
	if fault != nil {
		report.Detail = fault.Error()
	}
	d.fault("take up the whole config", fault)
	d.report(ctx, incident.ClawsupConfigInvalid, fault != nil, report)
}

// ConfigWarning says why cfg stands in for config.toml. It is empty if it does not.
func ConfigWarning(cfg *config.Config) string {
	if cfg.Fault == nil {
		return ""
	}
	return fmt.Sprintf("the config is invalid, so clawsup %s: %v", fallbackAction(cfg), cfg.Fault)
}

// fallbackAction says what clawsup does in place of following a bad file.
func fallbackAction(cfg *config.Config) string {
	if cfg.Lacking == nil {
		return "goes by the last config that it accepted"
	}
	actions := []string{"goes by the tables that have no fault"}
	if cfg.Lacks(config.TableGateway) && cfg.Gateway.Kind == config.KindNone {
		actions = append(actions, "does not watch the gateway")
	}
	if cfg.Lacks(config.TableRestart) {
		actions = append(actions, "asks for approval of each restart")
	}
	if cfg.HTTP.Listen == "" {
		actions = append(actions, "keeps its HTTP port closed")
	}
	return strings.Join(actions, ", and ")
}
