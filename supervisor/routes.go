package supervisor

import (
	"context"
	"os"
	"runtime"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/ops"
	"github.com/clawsup/clawsup/internal/record"
)

// addRoutes answers the calls on the control socket.
func (d *daemon) addRoutes(server *control.Server) {
	control.Handle(server, control.Restart, d.submitRestart)
	control.Handle(server, control.Change, d.submitRestart)
	control.Handle(server, control.Rehearse, d.rehearse)
	control.Handle(server, control.Approve, d.approveRestart)
	control.Handle(server, control.Acknowledge, d.acknowledge)
	control.Handle(server, control.Chat, d.answerChat)
	answer(server, control.Incidents, d.Incidents.OpenIncidents)
	answer(server, control.Status, func(ctx context.Context) (record.Status, error) { return d.status(ctx), nil })
	answer(server, control.Changed, func(context.Context) (control.None, error) {
		d.Store.NotifyChanged()
		return control.None{}, nil
	})
	answer(server, control.Flush, func(ctx context.Context) (control.None, error) {
		d.sender.WaitIdle(ctx)
		return control.None{}, nil
	})
	answer(server, control.TestChannels, func(ctx context.Context) ([]record.ChannelTest, error) {
		// An edit is usually tested at once, before the reload loop has seen it.
		return d.TestChannels(ctx, config.NewSource(d.Home.ConfigFile()).Load()), nil
	})
}

// answer handles a call that takes no argument.
func answer[Out any](server *control.Server, route control.Route[control.None, Out], call func(context.Context) (Out, error)) {
	control.Handle(server, route, func(ctx context.Context, _ control.Caller, _ control.None) (Out, error) { return call(ctx) })
}

// status is what the socket, the page, the metrics and the audit all show.
func (d *daemon) status(ctx context.Context) record.Status {
	live := ops.Live{
		Gateway: d.monitor.Status.Get(), Agent: d.monitor.Agent.Get(), Machine: d.monitor.Resources.Get(), Warning: d.pushErr.Get(),
	}
	if !d.options.Foreground {
		live.Daemon = record.Daemon{
			Running: true, PID: os.Getpid(), Version: d.options.Version, StartedAt: d.Started,
			Listen: d.httpAddress.Get(), Goroutines: runtime.NumGoroutine(),
		}
	}
	return d.Status(ctx, live)
}
