package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/install"
	"github.com/clawsup/clawsup/internal/record"
)

func (a *app) chatCommand() *cobra.Command {
	setup := a.chatChange(install.Installer.SetUpChat, &cobra.Command{
		Use:   "setup",
		Short: "Give the owner /clawsup commands in the chat",
		Long: `Add a plugin to OpenClaw that gives its owner /clawsup status, incidents, runs, restarts, ack, approve, cancel,
restart, undo, pause and unpause in the chat. They call no model, and nobody else may use them.
The plugin is put in by a guarded restart, with that command's exit codes. Run it again after you upgrade clawsup.`,
		Example: "  clawsup chat setup",
	})
	remove := a.chatChange(install.Installer.RemoveChat, &cobra.Command{
		Use:     "remove",
		Short:   "Take the chat commands out of OpenClaw, by a guarded restart",
		Example: "  clawsup chat remove",
	})
	return parent("chat", "Set up or remove the owner's /clawsup commands in the chat", "  clawsup chat setup", setup, remove)
}

type chatChanger func(install.Installer, context.Context, install.Restarter) (install.ChatSetup, error)

// chatChange completes `chat setup` or `chat remove`.
func (a *app) chatChange(change chatChanger, cmd *cobra.Command) *cobra.Command {
	var noRehearsal bool
	cmd.Args = cobra.NoArgs
	cmd.Flags().BoolVar(&noRehearsal, "no-rehearsal", false, "do not boot the change apart first")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		report, err := change(a.installer(), cmd.Context(), func(request control.RestartRequest) (record.Restart, error) {
			request.NoRehearsal = noRehearsal
			return a.followRestart(cmd.Context(), request, false)
		})
		if err != nil {
			return err
		}
		if r := report.Restart; r != nil && r.State != record.RestartCompleted {
			return a.concludeRestart(*r)
		}
		return a.emit(report, func() { a.showChatSetup(report) })
	}
	return a.withJSON(cmd)
}

func (a *app) showChatSetup(report install.ChatSetup) {
	switch report.Result {
	case install.SetUp:
		a.printf("The chat commands are set up. Send /clawsup status from %s.\n", plain(report.Owner))
	case install.Removed:
		a.printf("Removed the chat commands from OpenClaw.\n")
	case install.NotSetUp:
		a.printf("OpenClaw does not have the chat commands, so there is nothing to remove.\n")
	}
}
