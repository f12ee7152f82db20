// Package tether runs a command that must not outlive its caller, even one that gets SIGKILL.
// A second clawsup process, the holder, stands between the two and ends the command's whole family when the caller has gone.
package tether

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/subprocess"
)

// HolderCommand is the argument with which clawsup is run as the holder.
const HolderCommand = "hold-command"

// ExitUnknown is the exit code of a holder that could not run its command, or lost it.
const ExitUnknown = 255

const (
	lockName = "tether"
	// cleanupTime is how long the holder gets to end the family and remove its folder.
	cleanupTime = 30 * time.Second
)

// Options say what else the holder does. Each may be empty.
type Options struct {
	// Sandbox is the folder to which the kernel confines the command's writes, where it can. It is removed at the end.
	// A command in a sandbox also gives way to other programs, for the processor and for memory.
	Sandbox string
	// Outside is a pattern of the files that it needs in one more folder, which it may then write too. They are removed at the end.
	Outside string
	// LockDir has a lock that is held until the whole family has gone.
	LockDir string
}

// Run is cmd.Run under a tether. cmd must have no Stdin. When Run returns, nothing that the command started is left.
func Run(ctx context.Context, cmd subprocess.Command, options Options) (subprocess.Output, error) {
	self, err := os.Executable()
	if err != nil {
		return subprocess.Output{}, err
	}
	// The holder reads the pipe, whose other end only this process has.
	input, line, err := os.Pipe()
	if err != nil {
		return subprocess.Output{}, err
	}
	defer input.Close()
	defer line.Close()
	ctx, cancel := context.WithTimeout(ctx, cmd.Timeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { line.Close() })()

	cmd.Argv = slices.Concat([]string{self, HolderCommand, options.Sandbox, options.Outside, options.LockDir}, cmd.Argv)
	cmd.Stdin, cmd.Timeout = input, cmd.Timeout+cleanupTime
	output, err := cmd.Run(context.WithoutCancel(ctx))
	if err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	return output, err
}

// AwaitEnd waits until no command that was run with this LockDir is left, as after the death of its caller.
func AwaitEnd(ctx context.Context, lockDir string) error {
	ctx, cancel := context.WithTimeout(ctx, cleanupTime)
	defer cancel()
	for {
		if err := ancestry.Guard(lockDir, lockName); err == nil || loop.Delay(ctx, 50*time.Millisecond) != nil {
			return err
		}
	}
}
