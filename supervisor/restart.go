package supervisor

import (
	"context"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/gateway"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/restart"
)

func (d *daemon) newRestartManager() *restart.Manager {
	return restart.New(restart.Options{
		Store:         d.Store,
		ConfigsDir:    d.Home.ConfigsDir(),
		UpdatesDir:    d.Home.UpdatesDir(),
		Config:        d.Config.Get,
		FindGateway:   d.findForRestart,
		Incidents:     d.Tracker,
		NotifyOwner:   d.Incidents.Notify,
		OnProgress:    func() { d.monitor.Wake() },
		OnGatewayBack: d.sender.RetryGateway,
		LogError:      d.logError,
	})
}

func (d *daemon) runRestarts(ctx context.Context, h *loop.Heartbeat) error {
	return d.restarts.Run(ctx, h.Beat)
}

func (d *daemon) findForRestart(ctx context.Context) (restart.Gateway, error) {
	switch g, err := d.Gateways.Find(ctx); {
	case g == nil:
		return nil, err
	case d.options.Foreground && g.ManagedBy(config.ManagerChild):
		return childWithoutDaemon{g}, nil
	default:
		return g, nil
	}
}

// childWithoutDaemon cannot be restarted, since nothing would keep it running.
type childWithoutDaemon struct{ *gateway.Instance }

func (childWithoutDaemon) Obstacle(record.Observation) string {
	return "the gateway is a child of clawsup's daemon, which is not running; run `clawsup daemon`, or `clawsup install`"
}

func (d *daemon) submitRestart(ctx context.Context, caller control.Caller, r control.RestartRequest) (record.Restart, error) {
	return d.restarts.Submit(ctx, r.Request, r.Config, r.Marked || d.inGateway(ctx, caller.PID))
}

func (d *daemon) rehearse(ctx context.Context, _ control.Caller, r control.RehearseRequest) (record.Rehearsal, error) {
	g, err := d.Gateways.Find(ctx)
	if g == nil {
		return record.Rehearsal{}, err
	}
	return d.restarts.Rehearse(ctx, g, r.Config)
}

func (d *daemon) approveRestart(ctx context.Context, caller control.Caller, r control.ApproveRequest) (record.Restart, error) {
	if r.Marked || d.inGateway(ctx, caller.PID) {
		return record.Restart{}, record.Refusal(
			"a restart cannot be approved from inside the gateway; its owner runs `clawsup approve` in a terminal")
	}
	return d.restarts.Approve(ctx, r.ID)
}

func (d *daemon) inGateway(ctx context.Context, pid int) bool {
	g, _ := d.Gateways.Last()
	return g != nil && pid != 0 && g.Contains(ctx, pid)
}
