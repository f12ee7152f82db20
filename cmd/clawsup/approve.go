package main

import (
	"github.com/spf13/cobra"
)

func (a *app) approveCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:     "approve ID",
		Short:   "Let a restart that waits for approval go ahead",
		Long:    "Let a restart that waits for approval go ahead. This is refused from inside the gateway's process tree.",
		Example: "  clawsup approve k3x7q2ma",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := a.Approve(cmd.Context(), args[0])
			if err != nil {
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
			r, err := a.Cancel(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.emit(r, func() { a.printf("Restart %s is cancelled.\n", r.ID) })
		},
	})
}
