package gateway

import (
	"context"
	"errors"
	"sync"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
)

var errNoManager = errors.New("it is run by hand, so only its owner can start it: " +
	"run `openclaw gateway run`, or `openclaw gateway install` to make it a service")

// rpcDriver drives an OpenClaw gateway that has no manager, by asking it to restart inside its own process.
type rpcDriver struct {
	mu      sync.Mutex // guards the rest
	gateway *Instance
	// process is the last OpenClaw gateway seen on the port, and signal what restarts it; 0 is unknown.
	process record.Process
	signal  syscall.Signal
}

// reuseRPCDriver returns the rpcDriver of last, which knows the process already, or else a new one.
func reuseRPCDriver(last *Instance) *rpcDriver {
	if last != nil {
		if driver, ok := last.Driver.(*rpcDriver); ok {
			return driver
		}
	}
	return &rpcDriver{}
}

// attach takes up a newly found gateway, and returns its process if that is known.
func (d *rpcDriver) attach(g *Instance) record.Process {
	d.mu.Lock()
	d.gateway = g
	d.mu.Unlock()
	process, _ := d.findProcess()
	return process
}

func (d *rpcDriver) findProcess() (record.Process, *Instance) {
	d.mu.Lock()
	process, g := d.process, d.gateway
	d.mu.Unlock()
	if alive, _ := ancestry.Alive(process); alive {
		return process, g
	}
	listener, err := ancestry.Listener(g.health.LocalPort())
	if err != nil || !isOpenClaw(listener) {
		return record.Process{}, g
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.process, d.signal = listener, 0
	return listener, g
}

// setRestartSignal notes the signal that restarts the present process, for when it can no longer be asked.
func (d *rpcDriver) setRestartSignal(signal syscall.Signal) {
	d.findProcess()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.signal = signal
}

func (d *rpcDriver) Name() string   { return string(config.ManagerRPC) }
func (d *rpcDriver) String() string { return "run by hand" }

func (d *rpcDriver) State(context.Context) (record.Service, error) {
	process, g := d.findProcess()
	if process.PID != 0 {
		return record.Service{Phase: record.ServiceRunning, PID: process.PID}, nil
	}
	if port := g.health.LocalPort(); port != 0 {
		if _, err := ancestry.Listener(port); errors.Is(err, ancestry.ErrNoListener) {
			return record.Service{Phase: record.ServiceFailed}, nil
		}
	}
	return record.Service{Phase: record.ServiceUnknown}, nil
}

func (d *rpcDriver) Launch(context.Context) (record.LaunchSpec, error) {
	return record.LaunchSpec{}, nil
}

// Restart asks over the wire. A gateway whose last restart failed lives on with no port, and takes only the signal.
func (d *rpcDriver) Restart(ctx context.Context, _ string) error {
	process, g := d.findProcess()
	client, err := g.Dial(ctx)
	d.mu.Lock()
	signal := d.signal
	d.mu.Unlock()
	switch {
	case err == nil:
		defer client.Close()
		return client.RequestRestart(ctx, "clawsup restart")
	case process.PID == 0:
		return errNoManager
	case signal == 0:
		return err // the wrong signal would end it, or open a debugger
	}
	return ancestry.Signal(process, signal)
}

func (d *rpcDriver) Stop(context.Context) error  { return errors.ErrUnsupported }
func (d *rpcDriver) Start(context.Context) error { return errNoManager }
func (d *rpcDriver) Kill(context.Context) error  { return errors.ErrUnsupported }

func (d *rpcDriver) LastLines(context.Context, time.Time, int) []string { return nil }
