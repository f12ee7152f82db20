package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/jobs"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

func (a *app) runCommand() *cobra.Command {
	var given config.Job
	var check string
	var ordered bool
	cmd := a.withJSON(&cobra.Command{
		Use:   "run JOB [flags] [-- COMMAND...]",
		Short: "Run a job, and judge it on its evidence",
		Long: "Run a job, and judge it on its evidence. Flags and a command override the job's entry in config.toml, if it has one.\n" +
			"It exits 0 for ok and hold, 75 for skipped, and otherwise 1.",
		Example: `  clawsup run morning-brief
  clawsup run brief --min-duration 15s --expect-file '~/briefs/{date}.md' -- claude -p "Write today's brief"`,
		Args: nameThenCommand("job", false),
		RunE: func(cmd *cobra.Command, args []string) error {
			if ordered {
				return a.runForDaemon(cmd.Context())
			}
			given.Command = args[1:]
			if check != "" {
				given.Expect.Check = config.Command{"/bin/sh", "-c", check}
			}
			return a.runForCaller(cmd.Context(), args[0], given, cmd.Flags())
		},
	})
	flags := cmd.Flags()
	flags.Var(&given.Timeout, "timeout", "end the whole process tree after this long (default never)")
	flags.Var(&given.MinDuration, "min-duration", "a quicker run is zero_work")
	flags.IntSliceVar(&given.HoldExitCodes, "hold-exit-code", nil, "an exit `CODE` that means there was nothing to do")
	flags.StringVar(&given.Lock, "lock", "", "the `NAME` of the lock to hold (default the job's name)")
	flags.StringVar(&given.Expect.File, "expect-file", "", "a `FILE` that the run must write; {date} is the day, and * is any text")
	flags.StringVar(&given.Expect.Grows, "expect-grows", "", "a `FILE` that must gain lines")
	flags.StringVar(&given.Expect.Contains, "expect-contains", "", "a `REGEXP` that the expected file, or else stdout, must match")
	flags.BoolVar(&given.Expect.JSON, "expect-json", false, "the run must print a usable final JSON result")
	flags.StringVar(&check, "expect-check", "", "a shell `COMMAND` that must exit 0 afterwards")
	flags.BoolVar(&given.Announce, "announce", false, "tell the channels when it is done")
	flags.BoolVar(&ordered, "order", false, "read the daemon's order from stdin")
	_ = flags.MarkHidden("order")
	return cmd
}

// runForCaller runs a job for a person, a crontab or a plist.
func (a *app) runForCaller(ctx context.Context, name string, given config.Job, flags *pflag.FlagSet) error {
	cfg, err := a.ConfigForRun(name, len(given.Command) > 0)
	if err != nil {
		return err
	}
	job, _ := cfg.Job(name)
	job.Name = name
	if err := override(&job, given, flags); err != nil {
		return exit(exitUsage, err)
	}
	wrapper := a.newWrapper(ctx, func() *config.Config { return cfg })
	defer wrapper.close()
	wrapper.Stdin, wrapper.Stdout, wrapper.Stderr = a.stdin, a.stdout, a.stderr
	if a.json {
		wrapper.Stdout = a.stderr
	}
	afterRun := func(run record.Run) error {
		if wrapper.Store == nil {
			return nil
		}
		if job.Retries > 0 { // it may have waited for hours
			return a.AfterRun(ctx, wrapper.Config(), wrapper.Store, run)
		}
		return a.AfterRun(ctx, cfg, wrapper.Store, run)
	}
	wrapper.OnOverrun = func() {
		wrapper.background.Go(func() { _ = afterRun(record.Run{Verdict: record.VerdictRunning}) }) // the run's end tries again
	}
	run, err := wrapper.Run(ctx, jobs.NewOrder(cfg, job))
	if err != nil {
		return err
	}
	wrapper.background.Wait()
	unsent := afterRun(run)
	wrapper.finish(run)
	if unsent != nil {
		a.warnf("cannot send the run's messages: %v", unsent)
	}
	if wrapper.Store != nil {
		if stored, err := wrapper.Store.Run(ctx, run.ID); err == nil && stored.Verdict == run.Verdict {
			run.Delivery = stored.Delivery
		}
	}
	err = a.endRun(run)
	if run.Cause == record.CauseCancelled && jobs.AtTerminal() {
		dieOfInterrupt()
	}
	return err
}

// runForDaemon runs a job for the daemon, which reads the result if it is still there.
func (a *app) runForDaemon(ctx context.Context) error {
	var order jobs.Order
	if err := json.NewDecoder(a.stdin).Decode(&order); err != nil || len(order.Job.Command) == 0 {
		return usageError("cannot read the daemon's order: %w", cmp.Or(err, errors.New("it has no command")))
	}
	wrapper := a.newWrapper(ctx, config.NewSource(a.Home.ConfigFile()).LoadJobs)
	defer wrapper.close()
	run, err := wrapper.Run(ctx, order)
	if err != nil {
		return err
	}
	a.NotifyDaemon(ctx) // the daemon that gave the order may have been replaced
	wrapper.finish(run)
	a.json = true
	return a.endRun(run)
}

// endRun prints the verdict and exits by it. A good run says nothing away from a terminal, since cron mails all output.
func (a *app) endRun(run record.Run) error {
	err := a.emit(run, func() {
		if !run.Verdict.Good() || isTerminal(a.stderr) {
			a.warnf("%s: %s after %s", run.Job, jobs.Outcome(run), prose.Duration(run.Duration()))
			for _, line := range []string{run.Detail, run.Fix} {
				if line != "" {
					fmt.Fprintln(a.stderr, " ", plain(line))
				}
			}
		}
	})
	if run.Warning != "" {
		a.warnf("%s: warning: %s", run.Job, run.Warning)
	}
	if run.DeliveryError != "" {
		a.warnf("%s: its message was not sent: %s", run.Job, run.DeliveryError)
	} else if run.Delivery == record.DeliveryFailed {
		a.warnf("%s: its announcement was not delivered; run `clawsup notify test`", run.Job)
	}
	switch {
	case run.Verdict == record.VerdictSkipped:
		return exit(exitLocked, nil)
	case !run.Verdict.Good():
		return exit(exitFailed, nil)
	}
	return err
}
