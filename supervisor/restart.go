package supervisor

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/restart"
)

func (d *daemon) restartPart() part {
	var running *heartbeat
	d.restarts = restart.New(restart.Options{
		Store:  d.store,
		Dir:    d.Home.Configs(),
		Config: d.config.get,
		Find: func(ctx context.Context) (restart.Gateway, error) {
			g, err := d.relocate(ctx)
			if g == nil {
				return nil, err
			}
			return guarded{g, d.Foreground}, nil
		},
		Incidents: d.book,
		Tell:      func(ctx context.Context, note record.Note) { d.reporter.Tell(ctx, note) },
		Moved:     d.nudgeWatch,
		Back:      func() { d.sender.RetryGateway() },
		Beat:      func() { running.beat() },
		Fault:     d.fault,
	})
	run := func(ctx context.Context, h *heartbeat) error {
		running = h
		return d.restarts.Run(ctx)
	}
	return part{foreground: true, loops: []loop{{"restart", run}}, report: d.reportRestarts, routes: func(server *control.Server) {
		control.Handle(server, control.Restart, func(ctx context.Context, caller control.Caller, r control.RestartRequest) (record.Restart, error) {
			return d.restarts.Submit(ctx, r.Request, r.Config, r.Marked || d.inGateway(ctx, caller.PID))
		})
		control.Handle(server, control.Approve, func(ctx context.Context, caller control.Caller, r control.ApproveRequest) (record.Restart, error) {
			if r.Marked || d.inGateway(ctx, caller.PID) {
				return record.Restart{}, record.Refusal("a restart cannot be approved from inside the gateway; its owner runs `clawsup approve` in a terminal")
			}
			return d.restarts.Approve(ctx, r.ID)
		})
	}}
}

func (d *daemon) inGateway(ctx context.Context, pid int) bool {
	g := d.gateway.get().Gateway
	return g != nil && pid != 0 && guarded{Gateway: g}.contains(ctx, pid)
}

func (d *daemon) reportRestarts(ctx context.Context, status *record.Status) error {
	latest, unread := d.store.Restarts(ctx, time.Time{}, 1)
	if len(latest) > 0 {
		status.LastRestart = &latest[0]
	}
	open, err := d.store.OpenRestarts(ctx)
	for _, r := range open {
		if !r.State.Ended() {
			status.RestartsPending++
		}
	}
	return errors.Join(unread, err)
}

// InGateway reports whether this process runs inside the gateway, as an agent's command does.
func InGateway(ctx context.Context, home config.Home, cfg *config.Config) bool {
	if openclaw.CalledByAgent(os.Environ()) {
		return true
	}
	g, err := FindGateway(ctx, home, cfg)
	return err == nil && guarded{Gateway: g}.contains(ctx, os.Getpid())
}
