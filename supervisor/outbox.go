package supervisor

import (
	"context"
	"sync"

	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/notify"
)

func (d *daemon) sendOutbox(ctx context.Context, h *loop.Heartbeat) error {
	return d.send(ctx, h, d.sender)
}

// send runs a sender, and keeps it in step with the config and the gateway.
func (d *daemon) send(ctx context.Context, h *loop.Heartbeat, sender *notify.Sender) error {
	cfg, reconfigured := d.Config.Watch()
	status, statusChanged := d.monitor.Status.Watch()
	sender.Configure(d.Channels(cfg), d.Gateways.Chats(cfg))
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() { sender.Run(ctx, h.Beat) })
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-reconfigured:
			cfg, reconfigured = d.Config.Watch()
			sender.Configure(d.Channels(cfg), d.Gateways.Chats(cfg))
		case <-statusChanged:
			before := status
			status, statusChanged = d.monitor.Status.Watch()
			if status.Ready && (!before.Ready || before.PID != status.PID || before.State != status.State) {
				sender.RetryGateway()
			}
		}
	}
}

// sendSpareOutbox sends the messages that are kept in memory while the store has failed.
func (d *daemon) sendSpareOutbox(ctx context.Context, h *loop.Heartbeat) error {
	h.Idle()
	select {
	case <-ctx.Done():
		return nil
	case spare := <-d.Incidents.Spare():
		defer spare.Close()
		h.Beat()
		return d.send(ctx, h, notify.NewSender(spare, "", d.Digest, d.logError))
	}
}
