package main

import (
	"github.com/spf13/cobra"
)

func (a *app) forgetCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "forget JOB",
		Short: "Retire a job that no longer runs",
		Long: `Take a job out of the status, the page, the audit and the metrics, and close its incidents. Its runs stay,
and a new run brings it back. A job that is removed from config.toml or from the gateway is forgotten by itself.`,
		Example: "  clawsup forget old-backup",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			name, err := cleanName("job", args[0])
			if err != nil {
				return err
			}
			forgotten, err := a.Forget(cmd.Context(), name)
			if err != nil {
				return err
			}
			return a.emit(forgotten, func() { a.printf("%s is forgotten. `clawsup runs` still has its runs.\n", plain(forgotten.Job)) })
		},
	})
}
