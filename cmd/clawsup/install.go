package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/install"
	"github.com/clawsup/clawsup/internal/record"
)

func (a *app) installCommand() *cobra.Command {
	var system, dryRun bool
	cmd := a.withJSON(&cobra.Command{
		Use:   "install",
		Short: "Set clawsup up as a service, or upgrade that service",
		Long: `Set clawsup up as a systemd or launchd service, start it, and show what it found.
Run it again after you replace or move the program, or change your shell's PATH.
The gateway's own service is not changed.`,
		Example: "  clawsup install\n  clawsup install --dry-run\n  sudo clawsup install --system",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			run := a.installer().Install
			if dryRun {
				run = a.installer().DryRun
			}
			report, err := run(cmd.Context(), system)
			if err != nil {
				return err
			}
			return a.emit(report, func() { a.showInstalled(report) })
		},
	})
	cmd.Flags().BoolVar(&system, "system", false, "install a service of the machine, which starts at boot; needs root")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print the service file, and change nothing")
	return cmd
}

func (a *app) installer() install.Installer { return install.Installer{Client: a.Client} }

func (a *app) showInstalled(report install.Report) {
	switch report.Result {
	case install.DryRun:
		a.warnf("nothing was changed; this would be written to %s", report.File)
		a.printf("%s", report.Text)
		for _, warning := range report.Warnings {
			a.warnf("warning: %s", warning)
		}
		return
	case install.Queued:
		a.printf("Updated the %s. It restarts when this command has ended, because the command runs under it.\n", report.Service)
	case install.Upgraded:
		a.printf("Upgraded the %s.\n", report.Service)
	default:
		a.printf("Installed the %s.\n", report.Service)
	}
	rows := [][]string{{"File", plain(report.File)}, {"Home", plain(report.Home)}}
	if status := report.Status; status != nil {
		rows = append(rows, a.gatewayRows(*status)...)
		rows = append(rows, []string{"Messages", plain(destinations(status.Routes))})
		rows = append(rows, a.daemonRows(*status)...)
	}
	for _, warning := range report.Warnings {
		rows = append(rows, []string{a.paint(yellow, "Warning"), plain(warning)})
	}
	a.table(rows)
	if len(report.Findings) > 0 {
		a.printf("\n")
		a.showDiagnosis(report.Findings)
	}
}

func destinations(routes record.Routes) string {
	var lines []string
	for _, chat := range routes.Chats {
		lines = append(lines, chat+", through the gateway")
	}
	if routes.OwnerBot {
		lines = append(lines, "the owner, straight through the Telegram bot, while the gateway is down")
	}
	for _, channel := range routes.Channels {
		lines = append(lines, fmt.Sprintf("the channel %q", channel))
	}
	if len(lines) == 0 {
		return "no owner or channel is known"
	}
	return strings.Join(lines, "\n")
}
