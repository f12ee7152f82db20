package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/jobs"
)

func (a *app) lockCommand() *cobra.Command {
	var wait config.Duration
	limit := config.Duration{Duration: 2 * time.Hour}
	cmd := &cobra.Command{
		Use:     "lock NAME -- COMMAND...",
		Short:   "Run a command while holding a lock",
		Long:    "Run a command while holding a lock. It exits as the command does, or 75 if someone else holds the lock.",
		Example: "  clawsup lock agent -- ./nightly.sh\n  clawsup lock agent --wait 10m -- ./nightly.sh",
		Args:    nameThenCommand("lock", true),
		RunE: func(cmd *cobra.Command, args []string) error {
			lock, err := jobs.AwaitLock(cmd.Context(), a.Home.LocksDir(), args[0], filepath.Base(args[1]), limit.Duration, wait.Duration)
			if err != nil {
				return refusedLock(err)
			}
			defer lock.Release()
			command := exec.Command(args[1], args[2:]...)
			command.Stdin, command.Stdout, command.Stderr = a.stdin, a.stdout, a.stderr
			command.Env = append(os.Environ(), "CLAWSUP_HOME="+a.Home.Dir)
			code, err := jobs.RunLocked(lock, command, notified(slices.Concat(stopSignals(), userSignals())))
			if code == 128+int(syscall.SIGINT) && jobs.AtTerminal() {
				lock.Release()
				dieOfInterrupt()
			}
			if code == 0 {
				return err
			}
			return exit(code, err)
		},
	}
	cmd.Flags().Var(&wait, "wait", "wait this long for the lock")
	cmd.Flags().Var(&limit, "limit", "holding it for longer is an incident; 0s is never")
	return cmd
}

type admission struct {
	Admitted bool             `json:"admitted"`
	Holder   *ancestry.Holder `json:"holder,omitempty"`
}

func (a *app) guardCommand() *cobra.Command {
	var pidFile string
	var maxAge config.Duration
	cmd := a.withJSON(&cobra.Command{
		Use:     "guard {NAME | --pidfile FILE}",
		Short:   "Exit 0 if a lock is free or held by an ancestor, and 75 if not",
		Example: "  clawsup guard agent || exit\n  clawsup guard --pidfile /tmp/agent.pid --max-age 2h || exit",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var err error
			switch {
			case (len(args) == 1) == (pidFile != ""):
				return usageError("give either a lock's name or --pidfile")
			case pidFile != "":
				if pidFile, err = config.ExpandHome(pidFile); err == nil {
					err = ancestry.GuardPIDFile(pidFile, maxAge.Duration)
				}
			case cmd.Flags().Changed("max-age"):
				return usageError("--max-age goes with --pidfile; a lock of clawsup's cannot go stale")
			default:
				if args[0], err = cleanName("lock", args[0]); err == nil {
					err = ancestry.Guard(a.Home.LocksDir(), args[0])
				}
			}
			answer := admission{Admitted: err == nil}
			if held, ok := errors.AsType[*ancestry.HeldError](err); ok {
				answer.Holder = &held.Holder
			} else if err != nil {
				return err
			}
			return errors.Join(refusedLock(err), a.emit(answer, func() {}))
		},
	})
	cmd.Flags().StringVar(&pidFile, "pidfile", "", "ask about a script's own pid `FILE`")
	cmd.Flags().Var(&maxAge, "max-age", "a pid file older than this holds nothing")
	return cmd
}

// refusedLock gives the refusal of a lock its exit code.
func refusedLock(err error) error {
	if _, held := errors.AsType[*ancestry.HeldError](err); held {
		return exit(exitLocked, err)
	}
	return err
}
