package main

import (
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/install"
)

func (a *app) uninstallCommand() *cobra.Command {
	var system bool
	cmd := a.withJSON(&cobra.Command{
		Use:   "uninstall",
		Short: "Stop and remove clawsup's service, and keep its data",
		Long: `Stop and remove clawsup's service, and take its MCP tools, skill and chat commands out of OpenClaw.
Its config, history and logs are kept, and the gateway is not restarted.
A gateway that runs as clawsup's child stops with it, after its drain.`,
		Example: "  clawsup uninstall\n  sudo clawsup uninstall --system",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := a.installer().Uninstall(cmd.Context(), system)
			if err != nil {
				return err
			}
			return a.emitVerdict(report, !report.Incomplete, func() { a.showUninstalled(report) })
		},
	})
	cmd.Flags().BoolVar(&system, "system", false, "remove the service of the machine; needs root")
	return cmd
}

func (a *app) showUninstalled(report install.Removal) {
	switch {
	case report.Result != install.NotInstalled:
		a.printf("Removed the %s. Its data stays in %s.\n", report.Service, plain(report.Home))
	case report.TakenOut == nil && !report.Incomplete:
		a.printf("There is no %s, so there is nothing to remove.\n", plain(report.File))
	}
	if report.TakenOut != nil {
		a.printf("Took %s out of OpenClaw.\n", english.OxfordWordSeries(report.TakenOut, "and"))
	}
	if report.Result == install.Queued {
		a.printf("The daemon stops when this command has ended, because the command runs under it.\n")
	}
	for _, warning := range report.Warnings {
		a.warnf("%s", warning)
	}
}
