package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/ops"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/restart"
	"github.com/clawsup/clawsup/supervisor"
)

func (a *app) restartCommand() *cobra.Command {
	var request control.RestartRequest
	var applyConfig string
	var noWait bool
	cmd := &cobra.Command{
		Use:   "restart --task TEXT",
		Short: "Restart the gateway: validate, rehearse, checkpoint, restart, verify, roll back if need be, resume",
		Long: `Restart the gateway without losing it or the agent's task.

The config is validated first, and rehearsed if it has changed. A refusal touches nothing
(exit 3). A config that fails all the same is rolled back (exit 4). Afterwards the chat gets the
resume message, and the agent a turn with its task and context. Each text may have up to 64 KiB.

The daemon does the work, so Ctrl-C only detaches. Run by an agent, the command
returns as soon as the request is accepted.`,
		Example: `  clawsup restart --task "apply the browser profile" \
    --context "next: open x.com and check the login" --resume-message "Back. Checking the login now."
  clawsup restart --task "turn on hooks" --apply-config new.json
  clawsup restart --task "finish the update" --expect-version 2026.9.6`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if cmd.Flags().Changed("apply-config") {
				if request.Config, err = readCandidate(applyConfig); err != nil {
					return usageError("cannot read the file of --apply-config: %w", err)
				}
			}
			return a.restart(cmd.Context(), request, noWait)
		},
	}
	flags := cmd.Flags()
	addRestartFlags(cmd, &request.Request, &noWait)
	flags.StringVar(&applyConfig, "apply-config", "", "validate `FILE`, and put it in place of the gateway's config")
	flags.StringVar(&request.ExpectVersion, "expect-version", "", "fail unless the new gateway runs `VERSION`")
	return a.withJSON(cmd)
}

// addRestartFlags adds the flags that a restart, an undo and an update share.
func addRestartFlags(cmd *cobra.Command, request *record.Request, noWait *bool) {
	flags := cmd.Flags()
	flags.StringVar(&request.Task, "task", "", "what the restart is for; the chat and the agent are told this `TEXT`")
	flags.StringVar(&request.Context, "context", "", "`TEXT` that the agent needs to go on afterwards")
	flags.StringVar(&request.ResumeMessage, "resume-message", "", "`TEXT` to post in the chat when the gateway is back")
	flags.StringVar(&request.Session, "session", "",
		"the `KEY` of the conversation to resume (default: the calling one, else the main one)")
	flags.BoolVar(&request.NoRehearsal, "no-rehearsal", false, "do not boot the change apart first")
	flags.BoolVar(noWait, "no-wait", false, "return once the request is accepted")
}

func readCandidate(path string) ([]byte, error) {
	path, err := config.ExpandHome(path)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, configs.MaxSize+1))
	if len(data) > configs.MaxSize {
		return nil, fmt.Errorf("%s is larger than 8 MiB, so it is no config", path)
	}
	return data, err
}

func (a *app) restart(ctx context.Context, request control.RestartRequest, noWait bool) error {
	r, err := a.followRestart(ctx, request, noWait)
	if err != nil {
		return err
	}
	return a.concludeRestart(r)
}

// followRestart asks for a restart, and shows its steps for as long as the caller can wait.
func (a *app) followRestart(ctx context.Context, request control.RestartRequest, noWait bool) (record.Restart, error) {
	request.ID = restart.NewID()
	if err := restart.CheckRequest(request.Request); err != nil {
		return record.Restart{}, exit(exitUsage, err)
	}
	r, err := a.Submit(ctx, request)
	switch {
	case errors.Is(err, control.ErrNoDaemon) && request.UpdateTo != "":
		return r, record.Refusal(fmt.Sprintf("%v, and only that can see an update through its probation; run `clawsup install` first", err))
	case errors.Is(err, control.ErrNoDaemon):
		return a.restartInForeground(ctx, request)
	case err != nil:
		return r, err
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	// A command that waits inside the gateway would block its drain.
	r, err = a.showProgress(ctx, r, noWait || r.FromAgent)
	if ctx.Err() != nil {
		return r, exit(exitFailed, fmt.Errorf("detached; the restart goes on, and `clawsup restarts %s` shows it", r.ID))
	}
	return r, err
}

// restartInForeground is not ended by Ctrl-C or a lost terminal, since nobody else could finish the restart.
func (a *app) restartInForeground(ctx context.Context, request control.RestartRequest) (record.Restart, error) {
	interrupted, stop := interruptible(ctx)
	defer stop()
	signal.Ignore(syscall.SIGPIPE)
	options := supervisor.Options{Home: a.Home, Version: buildVersion(), Log: slog.New(slog.DiscardHandler), Foreground: true}
	return a.RestartInForeground(interrupted, request, ops.Foreground{
		RunDaemon: func(ctx context.Context) error { return supervisor.Run(ctx, options) },
		Follow:    func(r record.Restart) (record.Restart, error) { return a.showProgress(ctx, r, false) },
	})
}

// concludeRestart prints how a restart stands, and gives the exit code.
func (a *app) concludeRestart(r record.Restart) error {
	err := a.emit(r, func() {
		switch r.State {
		case record.RestartCompleted:
			a.printf("Restart %s %s.\n", r.ID, a.restartState(r.State))
			if r.UpdateTo != "" {
				a.printf("%s\n", updateSummary(r))
			}
			if details := restart.Details(r); details != "" {
				a.printf("%s\n", plain(details))
			}
		case record.RestartAwaitingApproval:
			a.printf("Restart %s waits for its owner to run `clawsup approve %[1]s`.\n", r.ID)
		case record.RestartPending, record.RestartRestarting, record.RestartVerifying, record.RestartResuming:
			a.printf("Restart %s is accepted, and `clawsup restarts %[1]s` shows it.\n", r.ID)
			if r.FromAgent {
				a.printf("End your turn now, so that the gateway can stop. You will be woken with your task and context.\n")
			}
		}
	})
	switch r.State {
	case record.RestartRefused, record.RestartCancelled, record.RestartExpired:
		return exit(exitRefused, fmt.Errorf("restart %s is %s, and nothing was touched: %s", r.ID, r.State, r.Reason))
	case record.RestartRolledBack:
		return exit(exitRolledBack, fmt.Errorf("restart %s was rolled back, and the gateway serves again.\n%s", r.ID, restart.Details(r)))
	case record.RestartFailed:
		return exit(exitFailed, fmt.Errorf("restart %s failed.\n%s", r.ID, restart.Details(r)))
	}
	return err
}
