package service

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/record"
)

// ChildOptions says how to run a gateway as a child of this process.
type ChildOptions struct {
	Argv     []string // never empty
	Env      []string // OPENCLAW_SUPERVISOR_MODE is added.
	Dir      string
	StateDir string // where the gateway's identity is kept for the next daemon
	LogFile  string
	// StopTimeout is how long a drain may take before SIGKILL.
	StopTimeout time.Duration
	// TermOnce is for a server that takes a second SIGTERM as an order to quit
	// at once. OpenClaw ignores the second, and can lose the first.
	TermOnce bool
}

// Child is a Driver that is its own service manager. Nothing starts or stops unless Run is running.
type Child struct {
	opts    ChildOptions // mu guards Argv and StopTimeout
	log     childLog
	changed chan struct{}
	wake    chan struct{} // tells Run that a request has come

	mu        sync.Mutex // guards the rest, and the state file
	saved     childState
	running   bool      // saved.Process has not been seen to end
	exit      string    // how the last process ended
	deaths    int       // in a row
	notBefore time.Time // the end of the back-off
}

// NewChild returns a driver for the gateway. One that an earlier daemon left running becomes its own.
func NewChild(opts ChildOptions) *Child {
	opts.Env = append(withoutManagerVariables(opts.Env, "OPENCLAW_SUPERVISOR_MODE"), "OPENCLAW_SUPERVISOR_MODE=external")
	c := &Child{opts: opts, log: childLog{opts.LogFile, maxLogSize}, changed: make(chan struct{}, 1), wake: make(chan struct{}, 1)}
	c.saved = loadChildState(c.statePath())
	alive, err := ancestry.Alive(c.saved.Process)
	c.running = alive || err != nil // in doubt, never start a second one
	return c
}

func (c *Child) statePath() string { return filepath.Join(c.opts.StateDir, "child.json") }

// Name implements Driver.
func (c *Child) Name() string { return "child" }

func (c *Child) String() string { return "child process of clawsup" }

// Changed ticks after each start and each death. Ticks that nobody took are merged.
func (c *Child) Changed() <-chan struct{} { return c.changed }

// State implements Driver. A child is never ServiceFailed, because it is always tried again.
func (c *Child) State(context.Context) (record.Service, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := record.Service{StartID: c.saved.startID(), Exit: c.exit, StopTimeout: c.opts.StopTimeout}
	switch {
	case c.running && c.saved.Stopping:
		s.Phase, s.PID = record.ServiceStopping, c.saved.Process.PID
	case c.running:
		s.Phase, s.PID = record.ServiceRunning, c.saved.Process.PID
	case c.saved.KeepStopped:
		s.Phase = record.ServiceStopped
	default:
		s.Phase = record.ServiceWaiting
	}
	return s, nil
}

// Launch implements Driver.
func (c *Child) Launch(context.Context) (record.LaunchSpec, error) {
	opts := c.options()
	return record.LaunchSpec{Argv: slices.Clone(opts.Argv), Env: slices.Clone(opts.Env), Dir: opts.Dir}, nil
}

// Reconfigure sets the command of the next start, and the limit of the next drain. The running gateway is left alone.
func (c *Child) Reconfigure(argv []string, stopTimeout time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.opts.Argv, c.opts.StopTimeout = argv, stopTimeout
}

func (c *Child) options() ChildOptions {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.opts
}

func (c *Child) savedState() childState {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.saved
}

// updateState records what change makes of the state, and then has Run act on it.
func (c *Child) updateState(change func(*childState)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := c.saved
	change(&next)
	if err := next.save(c.statePath()); err != nil {
		return err
	}
	c.saved = next
	loop.Offer(c.wake, struct{}{})
	return nil
}

// Restart implements Driver. Repeating the latest attempt does nothing.
func (c *Child) Restart(_ context.Context, attempt string) error {
	return c.updateState(func(s *childState) {
		if attempt == "" || attempt != s.Attempt {
			s.Attempt, s.Stopping, s.KeepStopped = attempt, c.running, false
			c.deaths, c.notBefore = 0, time.Time{}
		}
	})
}

// Stop implements Driver. The gateway stays stopped until Start or Restart, or until Run ends.
func (c *Child) Stop(context.Context) error {
	return c.updateState(func(s *childState) { s.Stopping, s.KeepStopped = c.running, true })
}

// Start implements Driver. It cuts a back-off short.
func (c *Child) Start(context.Context) error {
	return c.updateState(func(s *childState) { s.KeepStopped, c.notBefore = false, time.Time{} })
}

// Kill implements Driver. The rest of the gateway's process group follows it.
func (c *Child) Kill(context.Context) error { return c.Signal(syscall.SIGKILL) }

// Signal passes sig on to the gateway, if one is running.
func (c *Child) Signal(sig os.Signal) error {
	process := c.savedState().Process
	if process.PID == 0 {
		return nil
	}
	if err := ancestry.Signal(process, sig.(syscall.Signal)); !errors.Is(err, ancestry.ErrGone) {
		return err
	}
	return nil
}

// LastLines implements Driver.
func (c *Child) LastLines(_ context.Context, since time.Time, n int) []string {
	return c.log.lastLines(since, n)
}
