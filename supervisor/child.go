package supervisor

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/service"
)

// runChild keeps a child gateway running, from when the config first asks for one until the daemon stops.
func (d *daemon) runChild(ctx context.Context, h *heartbeat) error {
	for {
		g, refound := d.gateway.watch()
		if g.Gateway != nil {
			if child, ok := g.Driver.(*service.Child); ok {
				return d.keepChild(ctx, h, child)
			}
		}
		if !h.await(ctx, refound) {
			return nil
		}
	}
}

func (d *daemon) keepChild(ctx context.Context, h *heartbeat, child *service.Child) error {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2)
	defer signal.Stop(signals)
	ended := make(chan error, 1)
	go func() { ended <- child.Run(ctx) }()
	for {
		cfg, reloaded := d.config.watch()
		if cfg.Gateway.Manager == config.ManagerChild && cfg.Gateway.Run != nil {
			child.Reconfigure(cfg.Gateway.Run, cfg.Gateway.StopTimeout.Duration)
		}
		h.idle()
		select {
		case <-reloaded:
		case err := <-ended:
			return err
		case <-child.Changed():
			d.nudgeWatch()
		case sig := <-signals:
			h.beat()
			d.fault("pass a signal on to the gateway", child.Signal(sig))
		}
	}
}
