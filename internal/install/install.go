// Package install puts clawsup's service, its MCP tool, its skill and its chat plugin in place, and takes them out.
package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/doctor/finding"
	"github.com/clawsup/clawsup/internal/ops"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/service"
)

// The results that the reports can have.
const (
	Installed = "installed"
	Upgraded  = "upgraded"
	// Queued means that the command runs under the service, which stops or restarts only when the command has ended.
	Queued       = "queued"
	DryRun       = "dry_run"
	Removed      = "removed"
	NotInstalled = "not_installed"
	SetUp        = "set_up"
	NotSetUp     = "not_set_up"
)

// Installer works on the home of its client.
type Installer struct{ ops.Client }

// Report is the result of `clawsup install`.
type Report struct {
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

func (p *plan) report(result string) Report {
	return Report{
		Service: p.Driver().String(), File: p.File(), Home: p.home.Dir, Result: result,
		Warnings: []string{}, Findings: []record.Finding{},
	}
}

// DryRun reports the service file that Install would write, and changes nothing.
func (i Installer) DryRun(ctx context.Context, system bool) (Report, error) {
	p, err := newPlan(ctx, i.Home, system)
	if err != nil {
		return Report{}, err
	}
	report := p.report(DryRun)
	report.Text = p.text
	if _, err := p.check(ctx); err != nil {
		report.Warnings = append(report.Warnings, "a real install would be refused: "+err.Error())
	}
	report.Warnings = append(report.Warnings, p.warnings(p.Env, "")...)
	return report, nil
}

// Install writes or replaces the user's or the system's service, and waits until its daemon answers.
func (i Installer) Install(ctx context.Context, system bool) (Report, error) {
	p, err := newPlan(ctx, i.Home, system)
	if err != nil {
		return Report{}, err
	}
	report := p.report(Installed)
	before, err := p.check(ctx)
	if err != nil {
		return report, record.Refusal(err.Error() + ". Nothing was changed.")
	}
	if isInstalled(p.Installation) {
		report.Result = Upgraded
	}
	if err := p.asOwner(p.prepareHome); err != nil {
		return report, err
	}
	if err := p.Install(ctx); err != nil {
		return report, err
	}

	var status record.Status
	if runsUnder(before) {
		report.Result = Queued
	} else {
		if status, err = i.awaitDaemon(ctx, p, before); err != nil {
			return report, err
		}
		report.Status = &status
	}

	if p.sudo { // root would be shown its own services, and not the owner's
		report.Warnings = append(report.Warnings, "doctor's checks were left out under sudo; run `clawsup doctor` as "+p.Username)
	} else {
		report.Findings = append(report.Findings, i.findings(ctx, p.cfg)...)
	}
	env := p.Env
	if launch, err := p.Driver().Launch(ctx); err == nil {
		env = launch.Env // with the manager's variables, and any drop-in's
	}
	report.Warnings = append(report.Warnings, p.warnings(env, status.Gateway.Service)...)
	if status.Routes.Warning != "" {
		report.Warnings = append(report.Warnings, status.Routes.Warning)
	}
	return report, nil
}

// check returns the state of the service as it is now, or why the install must not go ahead.
func (p *plan) check(ctx context.Context) (record.Service, error) {
	if err := errors.Join(checkPrivileges(p.Installation, "install"), checkPermanent(p.Argv[0], p.home)); err != nil {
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

// checkNoOtherDaemon returns an error if the home is held by a daemon that is not the service's.
func (p *plan) checkNoOtherDaemon(ctx context.Context, own record.Service) error {
	status, err := p.daemonStatus(ctx)
	switch {
	case errors.Is(err, control.ErrNoAnswer) && own.PID == 0:
		return fmt.Errorf("a clawsup daemon has %s but does not answer; end that process, and install again", p.home.Dir)
	case err == nil && !status.Daemon.Running:
		return errors.New("a `clawsup restart` is running in the foreground; install when it has ended")
	case err == nil && status.Daemon.PID != own.PID:
		return fmt.Errorf("a clawsup daemon (pid %d) already has %s, and it is not the %s; stop it with Ctrl-C or `kill %[1]d`, "+
			"or with `clawsup uninstall` if it is another service, and install again", status.Daemon.PID, p.home.Dir, p.Driver())
	}
	return nil
}

// Removal is the result of `clawsup uninstall`.
type Removal struct {
	Service string `json:"service"`
	File    string `json:"file"`
	Home    string `json:"home"`
	// Result is "removed", "queued" or "not_installed".
	Result string `json:"result"`
	// TakenOut names what was removed from OpenClaw. Incomplete means that something could not be, and Warnings says why.
	TakenOut   []string `json:"taken_out,omitempty"`
	Incomplete bool     `json:"incomplete,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
}

// Uninstall removes the service, and then all that clawsup has put into OpenClaw.
func (i Installer) Uninstall(ctx context.Context, system bool) (Removal, error) {
	report, err := i.removeService(ctx, system)
	if err == nil {
		i.leaveOpenClaw(ctx, &report)
	}
	return report, err
}

// removeService waits until the daemon has ended. If only the system's service is installed, that one is meant.
func (i Installer) removeService(ctx context.Context, system bool) (Removal, error) {
	in := service.Installation{Profile: i.Home.Profile, System: system}
	if machine := (service.Installation{Profile: i.Home.Profile, System: true}); !isInstalled(in) && isInstalled(machine) {
		in = machine
	}
	owner, err := findAccount(i.Home, in.System)
	if err != nil {
		return Removal{}, err
	}
	if err := checkPrivileges(in, "uninstall"); err != nil {
		return Removal{}, record.Refusal(err.Error())
	}
	report := Removal{Service: in.Driver().String(), File: in.File(), Home: owner.home.Dir, Result: NotInstalled}
	if !isInstalled(in) {
		return report, nil
	}
	if err := in.Reachable(ctx); err != nil {
		return report, record.Refusal(err.Error())
	}
	before, err := in.Driver().State(ctx)
	if err != nil {
		return report, err
	}
	if err := in.Uninstall(ctx); err != nil {
		return report, err
	}
	if runsUnder(before) {
		report.Result = Queued
		return report, nil
	}
	report.Result = Removed
	return report, i.awaitStop(ctx, before)
}

func isInstalled(in service.Installation) bool {
	_, err := os.Lstat(in.File())
	return err == nil
}

// findings returns doctor's, without information and without what Install warns of by itself.
func (i Installer) findings(ctx context.Context, cfg *config.Config) []record.Finding {
	return slices.DeleteFunc(i.Diagnose(ctx, cfg, ops.Checks{}), func(f record.Finding) bool {
		code := finding.Code(f.Code)
		return f.Severity == record.SeverityInfo || code == finding.LingerOff || code == finding.NoIndependentChannel
	})
}
