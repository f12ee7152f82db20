package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/service"
)

// uninstalled is the report of `clawsup uninstall`.
type uninstalled struct {
	Service string `json:"service"`
	File    string `json:"file"`
	Home    string `json:"home"`
	// Result is "removed", "queued" or "not_installed".
	Result string `json:"result"`
}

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
			in := service.Installation{Profile: a.home.Profile, System: system}
			if machine := (service.Installation{Profile: a.home.Profile, System: true}); !isInstalled(in) && isInstalled(machine) {
				in = machine
			}
			if _, err := a.becomeOwner(in.System); err != nil {
				return err
			}
			result, err := a.uninstall(cmd.Context(), in)
			if err != nil {
				return err
			}
			report := uninstalled{in.Driver().String(), in.File(), a.home.Dir, result}
			return a.emit(report, func() { a.showUninstalled(report) })
		},
	})
	cmd.Flags().BoolVar(&system, "system", false, "remove the service of the machine; needs root")
	return cmd
}

func (a *app) uninstall(ctx context.Context, in service.Installation) (result string, err error) {
	if err := mayChange(in, "uninstall"); err != nil {
		return "", record.Refusal(err.Error())
	}
	if !isInstalled(in) {
		return "not_installed", nil
	}
	if err := in.Reachable(ctx); err != nil {
		return "", record.Refusal(err.Error())
	}
	before, err := in.Driver().State(ctx)
	if err == nil {
		err = in.Uninstall(ctx)
	}
	switch {
	case err != nil:
		return "", err
	case runsUnder(before):
		return "queued", nil
	}
	return "removed", a.awaitStop(ctx, before)
}

func (a *app) showUninstalled(report uninstalled) {
	if report.Result == "not_installed" {
		a.printf("There is no %s, so there is nothing to remove.\n", plain(report.File))
		return
	}
	a.printf("Removed the %s. Its data stays in %s.\n", report.Service, plain(report.Home))
	if report.Result == "queued" {
		a.printf("The daemon stops when this command has ended, because the command runs under it.\n")
	}
}
