package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/ops"
)

func (a *app) ackCommand() *cobra.Command {
	var length config.Duration
	cmd := &cobra.Command{
		Use:   "ack ID|JOB",
		Short: "Dismiss a problem that you have seen",
		Long: `Dismiss an open incident by its id, or all those of a job. It stays listed, but no longer alerts or turns
the headline red, until its cause changes, it comes back after it has ended, or the time is up.
This is refused from inside the gateway's process tree.`,
		Example: "  clawsup ack morning-brief\n  clawsup ack vgrrknwyec --for 8h",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("for") && length.Duration <= 0 {
				return usageError("--for must be a time to come, such as 8h")
			}
			target, err := cleanName("job", args[0])
			if err != nil {
				return err
			}
			done, err := a.Acknowledge(cmd.Context(), target, length.Duration)
			if err != nil {
				return err
			}
			return a.emit(done, func() { a.printf("%s\n", plain(ops.DescribeAcknowledged(done, time.Now()))) })
		},
	}
	cmd.Flags().Var(&length, "for", "alert again after `DURATION`, such as 8h or 2d, if it is still open")
	return a.withJSON(cmd)
}
