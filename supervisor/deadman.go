package supervisor

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/probes"
)

// pingDeadman calls the dead-man URL while all is well, so that silence is the alarm.
func (d *daemon) pingDeadman(ctx context.Context, h *loop.Heartbeat) error {
	for ctx.Err() == nil {
		cfg, reconfigured := d.Config.Watch()
		wait := cfg.Watch.DeadmanInterval.Duration
		switch url := cfg.Watch.DeadmanURL; {
		case url == "":
			wait = 24 * time.Hour
		case !d.allIsWell(ctx):
			wait = min(wait, cfg.Gateway.ProbeInterval.Duration)
		default:
			var err error
			ping := probes.Health{URL: url.Reveal(), Timeout: 10 * time.Second, Proxy: http.ProxyFromEnvironment}
			if health := ping.Probe(ctx); !health.Answer.Serving() && ctx.Err() == nil {
				err = fmt.Errorf("%s; check watch.deadman_url", health.Detail)
			}
			d.logError("ping the dead-man URL", err)
		}
		h.Sleep(ctx, wait, reconfigured)
	}
	return nil
}

// allIsWell means that every loop makes progress, that the gateway is healthy or paused, and that no incident stops the pings.
func (d *daemon) allIsWell(ctx context.Context) bool {
	if d.Config.Get().IncompleteTables != nil { // something is not looked after, and there may be no channel to say so
		return false
	}
	g := d.monitor.Status.Get()
	if d.liveness.Check() != nil || g.Kind == "" || g.State != "" && g.State != record.GatewayHealthy && g.State != record.GatewayPaused {
		return false
	}
	open, err := d.Incidents.OpenIncidents(ctx)
	return err == nil && !slices.ContainsFunc(open, incident.StopsDeadman)
}
