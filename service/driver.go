// Package service drives a gateway through whatever keeps it running: systemd,
// launchd, a restart command, or clawsup itself. It also installs clawsup as a service.
package service

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

var (
	// ErrNotFound means that no service manager has the service.
	ErrNotFound = errors.New("no such service")
	// ErrUnreachable means that the manager did not answer, so the service may well exist.
	ErrUnreachable = errors.New("the service manager does not answer")
)

// Driver starts and stops one gateway. It is safe for concurrent use.
type Driver interface {
	// Name is the manager as the config names it, such as "systemd".
	Name() string
	// String describes the service, as in "systemd user unit openclaw-gateway.service".
	String() string
	// State is the manager's view of the gateway now.
	State(ctx context.Context) (record.Service, error)
	// Launch is how Start or Restart will run the gateway. Both load a service
	// file that was edited since the manager read it. It is zero when unknown.
	Launch(ctx context.Context) (record.LaunchSpec, error)
	// Restart asks for a graceful stop and a start, and returns once that will
	// happen even if this process dies. It also starts a gateway that is down.
	// A restart command is run once for each attempt, and is waited for.
	Restart(ctx context.Context, attempt string) error
	// Stop queues a graceful stop, or returns errors.ErrUnsupported.
	Stop(ctx context.Context) error
	// Start starts the gateway unless it is known to be running.
	Start(ctx context.Context) error
	// Kill sends SIGKILL to the service's processes, or returns errors.ErrUnsupported.
	Kill(ctx context.Context) error
	// LastLines returns at most n lines of the gateway's latest output, oldest
	// first. They may hold secrets. A log file has no times of its own, so its
	// lines count as new when the file was written after since.
	LastLines(ctx context.Context, since time.Time, n int) []string
}

// Find returns the driver of the systemd unit or the launchd label. manager is
// "systemd", "launchd", or "auto" for this system's own. An error may wrap
// ErrNotFound or ErrUnreachable.
func Find(ctx context.Context, manager, unit, label string) (Driver, error) {
	switch {
	case manager == "launchd", manager == "auto" && runtime.GOOS == "darwin":
		return findLaunchd(ctx, thisMac(), label)
	case manager == "auto" && !systemdBooted():
		return nil, fmt.Errorf("%w: this machine does not run systemd", ErrNotFound)
	}
	return findSystemd(ctx, systemTool("systemctl"), unit)
}
