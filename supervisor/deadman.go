package supervisor

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/probes"
)

// pingDeadman calls the dead-man URL while all is well, so that silence is the alarm.
func (d *daemon) pingDeadman(ctx context.Context, h *heartbeat) error {
	for {
		cfg, reconfigured := d.config.watch()
		wait := cfg.Watch.DeadmanInterval.Duration
		switch url := cfg.Watch.DeadmanURL; {
		case url == "":
			wait = 24 * time.Hour
		case !d.allIsWell(ctx):
			wait = min(wait, cfg.Gateway.ProbeInterval.Duration)
		default:
			var err error
			if answer := (probes.Health{URL: url.Reveal(), Timeout: 10 * time.Second, Proxy: http.ProxyFromEnvironment}).Probe(ctx); !answer.Answer.Serving() && ctx.Err() == nil {
				err = fmt.Errorf("%s; check watch.deadman_url", answer.Detail)
			}
			d.fault("ping the dead-man URL", err)
		}
		if !h.rest(ctx, wait, reconfigured) {
			return nil
		}
	}
}

// allIsWell means that every loop makes progress, that the gateway serves or is paused, and that no error is open.
func (d *daemon) allIsWell(ctx context.Context) bool {
	if d.config.get().Lacking != nil { // something is not looked after, and there may be no channel to say so
		return false
	}
	g := d.seen.get()
	if d.pulse.check() != nil || g.Kind == "" || g.State != "" && g.State != record.GatewayHealthy && g.State != record.GatewayPaused {
		return false
	}
	open, err := d.reporter.Open(ctx)
	return err == nil && !slices.ContainsFunc(open, func(i record.Incident) bool { return i.Severity == record.SeverityError })
}
