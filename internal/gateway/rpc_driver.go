package gateway

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/record"
)

var errNoManager = errors.New("it is run by hand, so only its owner can start it: " +
	"run `openclaw gateway run`, or `openclaw gateway install` to make it a service")

// rpcDriver drives an OpenClaw gateway that has no manager, by asking it to restart inside its own process.
type rpcDriver struct {
	gateway loop.Observable[*Instance] // as it was last found
	last    loop.Observable[rpcProcess]
}

// rpcProcess is an OpenClaw gateway that was seen on the port.
type rpcProcess struct {
	record.Process
	restartSignal syscall.Signal // 0 until the process has said which it is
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

// findProcess returns zero unless an OpenClaw gateway that has had the port is alive.
func (d *rpcDriver) findProcess() rpcProcess {
	last := d.last.Get()
	if alive, _ := ancestry.Alive(last.Process); alive {
		return last
	}
	listener, err := ancestry.Listener(d.gateway.Get().health.LocalPort())
	if err != nil || !isOpenClaw(listener) {
		return rpcProcess{}
	}
	found := rpcProcess{Process: listener}
	d.last.Set(found)
	return found
}

// setRestartSignal notes the signal that restarts the present process, for when it can no longer be asked.
func (d *rpcDriver) setRestartSignal(signal syscall.Signal) {
	d.last.Set(rpcProcess{d.findProcess().Process, signal})
}

func (d *rpcDriver) Name() string   { return string(config.ManagerRPC) }
func (d *rpcDriver) String() string { return "run by hand" }

func (d *rpcDriver) State(context.Context) (record.Service, error) {
	if process := d.findProcess(); process.PID != 0 {
		return record.Service{Phase: record.ServiceRunning, PID: process.PID}, nil
	}
	if port := d.gateway.Get().health.LocalPort(); port != 0 {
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
	process := d.findProcess()
	client, err := d.gateway.Get().Dial(ctx)
	switch {
	case err == nil:
		defer client.Close()
		return client.RequestRestart(ctx, "clawsup restart")
	case process.PID == 0:
		return errNoManager
	case process.restartSignal == 0:
		return err // the wrong signal would end it, or open a debugger
	}
	return ancestry.Signal(process.Process, process.restartSignal)
}

func (d *rpcDriver) Stop(context.Context) error  { return errors.ErrUnsupported }
func (d *rpcDriver) Start(context.Context) error { return errNoManager }
func (d *rpcDriver) Kill(context.Context) error  { return errors.ErrUnsupported }

func (d *rpcDriver) LastLines(context.Context, time.Time, int) []string { return nil }
