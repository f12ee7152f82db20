package supervisor

import (
	"context"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/service"
)

func (d *daemon) watchPart() part {
	return part{loops: []func(context.Context) error{d.runChild, d.watch}, report: d.reportGateway}
}

func (d *daemon) runChild(ctx context.Context) error {
	if g := d.gateway.get().Gateway; g != nil {
		if child, ok := g.Driver.(*service.Child); ok {
			return child.Run(ctx)
		}
	}
	return nil
}

func (d *daemon) watch(ctx context.Context) error {
	for {
		if now, last := d.look(ctx), d.seen.get(); now.State != last.State || now.PID != last.PID {
			d.seen.set(now)
		}
		if !rest(ctx, d.config.get().Gateway.ProbeInterval.Duration, nil) {
			return nil
		}
	}
}

func (d *daemon) look(ctx context.Context) record.GatewayStatus {
	status := record.GatewayStatus{Kind: string(d.config.get().Gateway.Kind)}
	if status.Kind == string(config.KindNone) {
		return status
	}
	status.State = record.GatewayDown
	if g := d.gateway.get().Gateway; g != nil {
		g.describe(&status)
		s := g.Observe(ctx)
		if status.PID, status.Ready = s.Listener.PID, s.Health.Answer.Serving(); status.Ready {
			status.State, status.Up = record.GatewayHealthy, true
		}
	}
	return status
}

func (d *daemon) reportGateway(ctx context.Context, status *record.Status) error {
	if status.Gateway = d.seen.get(); status.Gateway.Kind == "" {
		status.Gateway = d.look(ctx)
	}
	return nil
}
