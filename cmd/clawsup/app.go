package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/ops"
	"github.com/clawsup/clawsup/internal/record"
)

// The exit codes.
const (
	exitFailed     = 1
	exitUsage      = 2
	exitRefused    = 3
	exitRolledBack = 4
	exitLocked     = 75
)

// app is one run of the program. A command is a method that returns a
// *cobra.Command with an Example, and whose RunE parses, calls and prints.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer

	profile string
	// Client has the operations. Its home is set before any RunE, and may not exist yet.
	ops.Client
	// json is the --json flag, and emitted says that its one document is out.
	json, emitted bool
}

// exitError ends the program with a code. With no err, all has been said already.
type exitError struct {
	code int
	err  error
}

func exit(code int, err error) error { return &exitError{code, err} }

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprint("exit ", e.code)
	}
	return e.err.Error()
}

func usageError(format string, args ...any) error {
	return exit(exitUsage, fmt.Errorf(format, args...))
}

// execute runs the command line and returns the exit code.
func (a *app) execute(ctx context.Context, args []string) int {
	root := a.rootCommand()
	parsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
			return err
		}
		a.Warnf = a.warnf
		a.Home, err = config.FindHome(a.profile)
		parsed = err == nil
		return err
	}
	root.SetArgs(args)
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if _, coded := errors.AsType[*exitError](err); !parsed && !coded {
		err = usageError("%w\nSee `%s --help`", err, cmd.CommandPath())
	}
	return a.report(err)
}

type errorReport struct {
	Error string `json:"error"`
}

// report prints an error and returns its exit code.
func (a *app) report(err error) int {
	code := exitFailed
	if coded, ok := errors.AsType[*exitError](err); ok {
		code = coded.code
		if coded.err == nil {
			return code
		}
	} else if _, ok := errors.AsType[config.Problems](err); ok {
		code = exitUsage
	} else if _, ok := errors.AsType[record.Refusal](err); ok {
		code = exitRefused
	}
	fmt.Fprintln(a.stderr, "clawsup:", plain(err.Error()))
	if a.json && !a.emitted {
		_ = a.emit(errorReport{err.Error()}, nil)
	}
	return code
}

// interruptible returns a context that Ctrl-C, SIGTERM or a lost terminal ends.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
}

// parent returns a command that only holds others, and refuses a word that is none of them.
func parent(use, short, example string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Example: example, Args: cobra.NoArgs}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(children...)
	return cmd
}
