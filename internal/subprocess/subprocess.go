// Package subprocess is the one way to run a command to its end, with a deadline and bounded output.
// A command that must outlive its caller, such as a job or the gateway, is not run here.
package subprocess

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os/exec"
	"syscall"
	"time"
	"unicode"
)

const (
	// How much is kept of the start and of the end of each stream, in bytes.
	keptStart = 4 << 20
	keptEnd   = 64 << 10
	// drainTime is how long a child that the command left in the background may keep its output open.
	drainTime = time.Second
)

// Command is a program to run.
type Command struct {
	// Argv begins with the program. A bare name is looked for on this process's PATH; LookPath looks elsewhere.
	Argv []string
	Dir  string
	// Env is the whole environment. nil is this process's own.
	Env   []string
	Stdin io.Reader
	// Timeout must be set. When it passes, the command's whole process group is killed.
	Timeout time.Duration
	// Combined puts what it prints on either stream in Stdout, in order.
	Combined bool
}

// Output is what a command printed. The middle of a very long stream is left out.
type Output struct{ Stdout, Stderr string }

// Run runs the command until it ends, its timeout passes or ctx ends. The error is an *exec.ExitError
// if the command failed, the context's error if it was cut short, and any other if it could not start.
func (c Command) Run(ctx context.Context) (Output, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	stdout, stderr := &excerpt{end: NewTail(keptEnd)}, &excerpt{end: NewTail(keptEnd)}
	cmd := exec.CommandContext(ctx, c.Argv[0], c.Argv[1:]...)
	cmd.Dir, cmd.Env = c.Dir, c.Env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Stdin, stdout, stderr
	if c.Combined {
		cmd.Stderr = stdout
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = drainTime

	err := cmd.Run()
	switch {
	case errors.Is(err, exec.ErrWaitDelay):
		err = nil // the command itself succeeded
	case err != nil && ctx.Err() != nil:
		err = ctx.Err()
	}
	return Output{Stdout: stdout.String(), Stderr: stderr.String()}, err
}

// excerpt keeps the start and the end of what is written to it.
type excerpt struct {
	start []byte
	end   *Tail
}

func (e *excerpt) Write(p []byte) (int, error) {
	room := min(len(p), keptStart-len(e.start))
	e.start = append(e.start, p[:room]...)
	_, _ = e.end.Write(p[room:])
	return len(p), nil
}

func (e *excerpt) String() string {
	if e.end.Dropped() == 0 {
		return string(e.start) + string(e.end.Bytes())
	}
	// The word at the cut could be half a secret.
	start := bytes.TrimRightFunc(e.start, func(r rune) bool { return !unicode.IsSpace(r) })
	return string(start) + "…\n" + string(e.end.WholeLines())
}
