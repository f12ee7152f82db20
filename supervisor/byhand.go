package supervisor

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

var errByHand = errors.New("it is run by hand, so only its owner can start it: run `openclaw gateway run`, or `openclaw gateway install` to make it a service")

// byHand drives an OpenClaw gateway that has no manager, by asking it to restart inside its own process.
type byHand struct {
	mu      sync.Mutex // guards the rest
	gateway *Gateway
	// process is the last OpenClaw gateway seen on the port, and signal what restarts it; 0 is unknown.
	process record.Process
	signal  syscall.Signal
}

// byHandAfter keeps the last driver, if it was one of these, for what it knows of the process.
func byHandAfter(last *Gateway) *byHand {
	if last != nil {
		if hand, ok := last.Driver.(*byHand); ok {
			return hand
		}
	}
	return &byHand{}
}

// follow takes up a newly found gateway, and returns its process if that is known.
func (h *byHand) follow(g *Gateway) record.Process {
	h.mu.Lock()
	h.gateway = g
	h.mu.Unlock()
	process, _ := h.find()
	return process
}

func (h *byHand) find() (record.Process, *Gateway) {
	h.mu.Lock()
	process, g := h.process, h.gateway
	h.mu.Unlock()
	if alive, _ := ancestry.Alive(process); alive {
		return process, g
	}
	listener, err := ancestry.Listener(g.health.LocalPort())
	if err != nil || !isOpenClaw(listener) {
		return record.Process{}, g
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.process, h.signal = listener, 0
	return listener, g
}

// learn notes the signal that restarts the present process, for when it can no longer be asked.
func (h *byHand) learn(signal syscall.Signal) {
	h.find()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.signal = signal
}

func (h *byHand) Name() string   { return string(config.ManagerRPC) }
func (h *byHand) String() string { return "run by hand" }

func (h *byHand) State(context.Context) (record.Service, error) {
	process, g := h.find()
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

func (h *byHand) Launch(context.Context) (record.Launch, error) { return record.Launch{}, nil }

// Restart asks over the wire. A gateway whose last restart failed lives on with no port, and takes only the signal.
func (h *byHand) Restart(ctx context.Context, _ string) error {
	process, g := h.find()
	client, err := g.Dial(ctx)
	h.mu.Lock()
	signal := h.signal
	h.mu.Unlock()
	switch {
	case err == nil:
		defer client.Close()
		return client.RequestRestart(ctx, "clawsup restart")
	case process.PID == 0:
		return errByHand
	case signal == 0:
		return err // the wrong signal would end it, or open a debugger
	}
	return ancestry.Signal(process, signal)
}

func (h *byHand) Stop(context.Context) error  { return errors.ErrUnsupported }
func (h *byHand) Start(context.Context) error { return errByHand }
func (h *byHand) Kill(context.Context) error  { return errors.ErrUnsupported }

func (h *byHand) LastLines(context.Context, time.Time, int) []string { return nil }
