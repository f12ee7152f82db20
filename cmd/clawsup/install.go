package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/record"
)

// installed is the report of `clawsup install`.
type installed struct {
	Service string `json:"service"`
	File    string `json:"file"`
	Home    string `json:"home"`
	// Result is "installed", "upgraded", "queued" or "dry_run".
	Result string `json:"result"`
	// Text is the file that a dry run would write.
	Text string `json:"text,omitempty"`
	// Status is the new daemon's. A queued upgrade and a dry run have none.
	Status   *record.Status `json:"status,omitempty"`
	Warnings []string       `json:"warnings"`
	// Findings are doctor's errors and warnings.
	Findings []record.Finding `json:"findings"`
}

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
			plan, err := a.planInstall(cmd.Context(), system)
			if err != nil {
				return err
			}
			report := &installed{Service: plan.Driver().String(), File: plan.File(), Home: a.home.Dir, Warnings: []string{}, Findings: []record.Finding{}}
			if dryRun {
				plan.rehearse(cmd.Context(), report)
			} else if err := a.install(cmd.Context(), plan, report); err != nil {
				return err
			}
			return a.emit(report, func() { a.showInstalled(report) })
		},
	})
	cmd.Flags().BoolVar(&system, "system", false, "install a service of the machine, which starts at boot; needs root")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print the service file, and change nothing")
	return cmd
}

func (p *installPlan) rehearse(ctx context.Context, report *installed) {
	report.Result, report.Text = "dry_run", p.text
	if _, err := p.admit(ctx); err != nil {
		report.Warnings = append(report.Warnings, "a real install would be refused: "+err.Error())
	}
	report.Warnings = append(report.Warnings, p.warnings(p.Env, "")...)
}

func (a *app) install(ctx context.Context, plan *installPlan, report *installed) error {
	before, err := plan.admit(ctx)
	if err != nil {
		return record.Refusal(err.Error() + ". Nothing was changed.")
	}
	if report.Result = "installed"; isInstalled(plan.Installation) {
		report.Result = "upgraded"
	}
	if err := plan.asOwner(plan.prepareHome); err != nil {
		return err
	}
	if err := plan.Install(ctx); err != nil {
		return err
	}
	gatewayService := ""
	if runsUnder(before) {
		report.Result = "queued"
	} else {
		status, err := a.awaitDaemon(ctx, plan, before)
		if err != nil {
			return err
		}
		report.Status, gatewayService = &status, status.Gateway.Service
	}
	if plan.sudo { // root would be shown its own services, and not the owner's
		report.Warnings = append(report.Warnings, "doctor's checks were left out under sudo; run `clawsup doctor` as "+plan.Username)
	} else {
		report.Findings = append(report.Findings, a.findingsAtInstall(ctx, plan.cfg)...)
	}
	env := plan.Env
	if launch, err := plan.Driver().Launch(ctx); err == nil {
		env = launch.Env // with the manager's variables, and any drop-in's
	}
	report.Warnings = append(report.Warnings, plan.warnings(env, gatewayService)...)
	if report.Status != nil && report.Status.Routes.Warning != "" {
		report.Warnings = append(report.Warnings, report.Status.Routes.Warning)
	}
	return nil
}

func (a *app) showInstalled(report *installed) {
	switch report.Result {
	case "dry_run":
		a.warnf("nothing was changed; this would be written to %s", report.File)
		a.printf("%s", report.Text)
		for _, warning := range report.Warnings {
			a.warnf("warning: %s", warning)
		}
		return
	case "queued":
		a.printf("Updated the %s. It restarts when this command has ended, because the command runs under it.\n", report.Service)
	case "upgraded":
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

// admit returns the state of the service as it is now, or why the install must not go ahead.
func (p *installPlan) admit(ctx context.Context) (record.Service, error) {
	if err := errors.Join(mayChange(p.Installation, "install"), checkLasting(p.Argv[0], p.home)); err != nil {
		return record.Service{}, err
	}
	if err := p.Reachable(ctx); err != nil {
		return record.Service{}, err
	}
	state, err := p.Driver().State(ctx)
	if err != nil {
		return state, err
	}
	return state, p.checkNoOtherDaemon(ctx, state)
}
