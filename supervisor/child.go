package supervisor

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/clawsup/clawsup/service"
)

// runChild keeps a child gateway running, from when the config first asks for one until the daemon stops.
func (d *daemon) runChild(ctx context.Context) error {
	for {
		g, refound := d.gateway.watch()
		if g.Gateway != nil {
			if child, ok := g.Driver.(*service.Child); ok {
				return d.keepChild(ctx, child)
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-refound:
		}
	}
}

func (d *daemon) keepChild(ctx context.Context, child *service.Child) error {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2)
	defer signal.Stop(signals)
	ended := make(chan error, 1)
	go func() { ended <- child.Run(ctx) }()
	for {
		select {
		case err := <-ended:
			return err
		case <-child.Changed():
			d.nudgeWatch()
		case sig := <-signals:
			d.fault("pass a signal on to the gateway", child.Signal(sig))
		}
	}
}
