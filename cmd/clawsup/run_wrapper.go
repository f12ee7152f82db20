package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/gateway"
	"github.com/clawsup/clawsup/internal/jobs"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
)

// wrapperMemory is the heap above which the garbage from reading a large result is collected at once.
const wrapperMemory = 48 << 20

// wrapper is a jobs.Wrapper that is tied to this process's signals, and to the daemon.
type wrapper struct {
	jobs.Wrapper
	app *app
	// background has the calls that tell the daemon or the owner of the job while it runs.
	background sync.WaitGroup
}

// newWrapper returns a wrapper, which the caller closes. cfg is called only if the gateway's secrets are needed.
func (a *app) newWrapper(ctx context.Context, cfg func() *config.Config) *wrapper {
	// A reader of our output that goes away must not keep the run from being recorded.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	debug.SetMemoryLimit(wrapperMemory)
	w := &wrapper{app: a}
	notifyDaemon := func() { w.background.Go(func() { a.NotifyDaemon(ctx) }) }
	w.Wrapper = jobs.Wrapper{
		Home: a.Home, Journal: jobs.NewJournal(a.Home), Open: a.OpenStore,
		Stop: notified(stopSignals()), Pass: notified(userSignals()),
		OnStart: notifyDaemon, OnOverrun: notifyDaemon,
		Config: func() *config.Config { return config.NewSource(a.Home.ConfigFile()).LoadJobs() },
		OnRetry: func(run record.Run) {
			notifyDaemon()
			if isTerminal(a.stderr) {
				a.warnf("%s: %s; attempt %d comes at %s", run.Job, jobs.Outcome(run), run.Attempt+1, prose.Time(run.RetryAt, time.Now()))
			}
		},
		GatewaySecrets: func() []secret.Value { return gateway.Secrets(ctx, a.Home, cfg()) },
	}
	return w
}

// finish lets the job's output run out, and then says what went wrong around the job.
func (w *wrapper) finish(run record.Run) {
	for _, warning := range w.Finish(run) {
		w.app.warnf("%v", warning)
	}
}

func (w *wrapper) close() {
	w.background.Wait()
	if w.Store != nil {
		w.Store.Close()
	}
}

// dieOfInterrupt ends this process as Ctrl-C ended its command. A shell stops its script for that, and not for an exit code.
func dieOfInterrupt() {
	signal.Reset(syscall.SIGINT)
	_ = syscall.Kill(os.Getpid(), syscall.SIGINT)
	time.Sleep(time.Second) // until it arrives
}

func stopSignals() []os.Signal {
	return []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}
}

func userSignals() []os.Signal {
	return []os.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGWINCH}
}

// notified delivers the signals, except those that nohup or a shell set to be ignored.
func notified(wanted []os.Signal) <-chan os.Signal {
	signals := make(chan os.Signal, len(wanted))
	for _, s := range wanted {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	return signals
}

// killFamilyCommand is what a killed `clawsup run` or `clawsup lock` leaves behind to end its command.
func killFamilyCommand() *cobra.Command {
	return &cobra.Command{
		Use:                ancestry.KillCommand + " PID MARK",
		Short:              "Kill what is left of a command whose wrapper has died",
		Example:            "  clawsup " + ancestry.KillCommand + " -4242 MARK",
		Hidden:             true,
		DisableFlagParsing: true,
		Args:               cobra.ExactArgs(2),
		PersistentPreRun:   func(*cobra.Command, []string) {}, // it needs no home
		RunE: func(_ *cobra.Command, args []string) error {
			target, err := strconv.Atoi(args[0])
			if err != nil {
				return err
			}
			return ancestry.KillFamily(target, args[1])
		},
	}
}
