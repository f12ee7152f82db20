// Package ancestry answers who a process is, whom it descends from, and who
// holds a lock. Identity comes from the kernel, so neither a recycled pid nor
// a clock step can make one process pass for another.
package ancestry

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// ErrGone means that there is no such process, or only its zombie.
// Any other error means unknown, not dead.
var ErrGone = errors.New("no such process")

// entry is one row of the kernel's process table.
type entry struct {
	record.Process
	parent int
	zombie bool
}

// lookup reads pid's row, even that of a zombie. With an error, the row is zero.
func lookup(pid int) (entry, error) {
	if pid <= 0 || pid > math.MaxInt32 {
		return entry{}, ErrGone
	}
	e, err := readEntry(pid)
	if err == nil || errors.Is(err, ErrGone) {
		return e, err
	}
	// A process that is hidden from us reads like one that has ended. Signal 0 tells them apart.
	if errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
		return entry{}, ErrGone
	}
	return entry{}, fmt.Errorf("cannot read process %d: %w", pid, err)
}

// Identify returns the identity of the live process that has this pid now.
func Identify(pid int) (record.Process, error) {
	e, err := lookup(pid)
	if e.zombie {
		return record.Process{}, ErrGone
	}
	return e.Process, err
}

// Alive reports whether p is still running. With an error, that is unknown.
func Alive(p record.Process) (bool, error) {
	now, err := Identify(p.PID)
	if errors.Is(err, ErrGone) {
		return false, nil
	}
	return p.Is(now), err
}

// requireAlive returns ErrGone unless p is still running.
func requireAlive(p record.Process) error {
	alive, err := Alive(p)
	if err == nil && !alive {
		return ErrGone
	}
	return err
}

// Signal sends sig to p, and returns ErrGone if p has ended or another process has its pid.
func Signal(p record.Process, sig syscall.Signal) error {
	// On Linux the handle pins the process, so taking it before the check leaves no window for reuse.
	handle, err := os.FindProcess(p.PID)
	if err != nil {
		return fmt.Errorf("cannot open process %d: %w", p.PID, err)
	}
	defer func() { _ = handle.Release() }()
	if err := requireAlive(p); err != nil {
		return err
	}
	switch err := handle.Signal(sig); {
	case errors.Is(err, os.ErrProcessDone):
		return ErrGone
	case err != nil:
		return fmt.Errorf("cannot signal process %d: %w", p.PID, err)
	}
	return nil
}

// StartedAt returns when p started, by the wall clock: to 10 ms on Linux, and
// to a microsecond on macOS. It returns ErrGone for a process of an earlier boot.
func StartedAt(p record.Process) (time.Time, error) {
	boot, err := bootID()
	if err != nil {
		return time.Time{}, fmt.Errorf("cannot read the boot id: %w", err)
	}
	if p.PID == 0 || p.BootID != boot {
		return time.Time{}, ErrGone
	}
	return wallTime(p.StartTicks)
}

// Descends reports whether pid is root or below it. It follows parents only,
// so it does not find a descendant that has been orphaned.
func Descends(pid int, root record.Process) (bool, error) {
	e, err := lookup(pid)
	if err != nil {
		return false, err
	}
	for !e.Is(root) {
		if e.parent == 0 || e.parent == e.PID || e.StartTicks < root.StartTicks {
			return false, nil // the top of the tree, or already older than root
		}
		parent, err := lookup(e.parent)
		if errors.Is(err, ErrGone) {
			// It ended under us, and its children have a new parent by now.
			if parent, err = lookup(e.PID); err == nil && parent.parent == e.parent {
				return false, nil
			}
		}
		if err != nil {
			return false, err
		}
		e = parent
	}
	return true, nil
}

// AwaitExit returns nil once p, which need not be our child, has ended. Otherwise it returns when ctx does.
func AwaitExit(ctx context.Context, p record.Process) error {
	for ctx.Err() == nil {
		if alive, err := Alive(p); err == nil && !alive {
			return nil
		}
		// An old kernel cannot tell us, and a dying process can look alive for a moment longer.
		pause := time.Millisecond
		if sleepUntilExit(ctx, p.PID) != nil {
			pause = 50 * time.Millisecond
		}
		time.Sleep(pause)
	}
	return ctx.Err()
}
