package main

import (
	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/install"
)

func (a *app) uninstallCommand() *cobra.Command {
	var system bool
	cmd := a.withJSON(&cobra.Command{
		Use:   "uninstall",
		Short: "Stop and remove clawsup's service, and keep its data",
		Long: `Stop and remove clawsup's service. Its config, history and logs are kept, and the gateway's own
service is left alone. A gateway that runs as clawsup's child stops with it, after its drain.`,
		Example: "  clawsup uninstall\n  sudo clawsup uninstall --system",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := a.installer().Uninstall(cmd.Context(), system)
			if err != nil {
				return err
			}
			return a.emit(report, func() { a.showUninstalled(report) })
		},
	})
	cmd.Flags().BoolVar(&system, "system", false, "remove the service of the machine; needs root")
	return cmd
}

func (a *app) showUninstalled(report install.Removal) {
	if report.Result == install.NotInstalled {
		a.printf("There is no %s, so there is nothing to remove.\n", plain(report.File))
		return
	}
	a.printf("Removed the %s. Its data stays in %s.\n", report.Service, plain(report.Home))
	if report.Result == install.Queued {
		a.printf("The daemon stops when this command has ended, because the command runs under it.\n")
	}
}
