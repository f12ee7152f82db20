package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

func (a *app) pauseCommand() *cobra.Command {
	var length config.Duration
	cmd := &cobra.Command{
		Use:   "pause",
		Short: "Keep clawsup's hands off the gateway during maintenance",
		Long: "Stop recovering the gateway and alerting about it. " +
			"Jobs and requested restarts go on, and a pause survives a restart of clawsup.",
		Example: "  clawsup pause --for 30m\n  clawsup pause",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			pause := &record.Pause{Since: time.Now()}
			if cmd.Flags().Changed("for") {
				if length.Duration <= 0 {
					return usageError("--for must be a time to come, such as 30m")
				}
				pause.Until = pause.Since.Add(length.Duration)
			}
			return a.setPause(cmd.Context(), pause)
		},
	}
	cmd.Flags().Var(&length, "for", "end the pause after `DURATION`, such as 30m or 2h")
	return a.withJSON(cmd)
}

func (a *app) unpauseCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:     "unpause",
		Short:   "End a pause",
		Example: "  clawsup unpause",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.setPause(cmd.Context(), nil) },
	})
}

type pauseState struct {
	Paused bool `json:"paused"`
	*record.Pause
}

func (a *app) setPause(ctx context.Context, pause *record.Pause) error {
	if err := a.SetPause(ctx, pause); err != nil {
		return err
	}
	return a.emit(pauseState{pause != nil, pause}, func() {
		switch {
		case pause == nil:
			a.printf("Not paused: the gateway is watched and recovered.\n")
		case pause.Until.IsZero():
			a.printf("Paused: the gateway is left alone until `clawsup unpause`.\n")
		default:
			a.printf("Paused: the gateway is left alone until %s.\n", prose.Time(pause.Until, pause.Since))
		}
	})
}
