package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/restart"
)

func (a *app) approveCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:     "approve ID",
		Short:   "Let a restart that waits for approval go ahead",
		Long:    "Let a restart that waits for approval go ahead. This is refused from inside the gateway's process tree.",
		Example: "  clawsup approve k3x7q2ma",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request := control.ApproveRequest{ID: restartID(args[0]), Marked: openclaw.CalledByAgent(os.Environ())}
			r, err := control.Call(cmd.Context(), a.home.Socket(), control.Approve, request)
			if errors.Is(err, control.ErrNoDaemon) {
				return record.Refusal(fmt.Sprintf("%v, so nothing could make the restart; run `clawsup install`", err))
			} else if err != nil {
				return err
			}
			return a.emit(r, func() { a.printf("Restart %s is approved, and `clawsup restarts %[1]s` shows it.\n", r.ID) })
		},
	})
}

func (a *app) cancelCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:     "cancel ID",
		Short:   "Call off a restart that has not touched the gateway",
		Example: "  clawsup cancel k3x7q2ma",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := a.cancelRestart(cmd.Context(), restartID(args[0]))
			if err != nil {
				return err
			}
			return a.emit(r, func() { a.printf("Restart %s is cancelled.\n", r.ID) })
		},
	})
}

func (a *app) cancelRestart(ctx context.Context, id string) (record.Restart, error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return record.Restart{}, err
	}
	st, err := a.openStore(ctx)
	if err != nil {
		return record.Restart{}, err
	}
	defer st.Close()
	defer control.Poke(ctx, a.home.Socket())
	return restart.Cancel(ctx, st, cfg, id)
}
