package main

import (
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/subprocess"
	"github.com/clawsup/clawsup/service"
)

type launchdStep struct {
	Step  string `json:"step"`
	OK    bool   `json:"ok"`
	Error string `json:"error,omitempty"`
}

type launchdReport struct {
	Version  string        `json:"version"`
	Platform string        `json:"platform"`
	OK       bool          `json:"ok"`
	Steps    []launchdStep `json:"steps"`
}

func (a *app) launchdCheckCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "launchd-check",
		Short: "On a Mac, try everything that clawsup asks of launchd on a throwaway job",
		Long: `Install a throwaway job, then restart, kill, edit, stop and remove it as clawsup would a gateway,
and report each step. The gateway and clawsup's own service are not touched.`,
		Example: "  clawsup launchd-check",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if runtime.GOOS != "darwin" {
				return usageError("launchd-check needs a Mac; this is %s", runtime.GOOS)
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			report := launchdReport{Version: buildVersion(), Platform: runtime.GOOS + "/" + runtime.GOARCH, OK: true}
			swVers := subprocess.Command{Argv: []string{"/usr/bin/sw_vers", "-productVersion"}, Timeout: 10 * time.Second}
			if release, err := swVers.Run(ctx); err == nil {
				report.Platform += ", macOS " + strings.TrimSpace(release.Stdout)
			}
			if !a.json {
				a.printf("clawsup %s on %s\n", report.Version, report.Platform)
			}
			service.CheckLaunchd(ctx, func(name string, err error) {
				step := launchdStep{Step: name, OK: err == nil}
				line := a.paint(green, "ok      ") + name
				if err != nil {
					report.OK, step.Error = false, err.Error()
					line = a.paint(red, "FAILED  ") + name + ": " + plain(step.Error)
				}
				report.Steps = append(report.Steps, step)
				if !a.json {
					a.printf("%s\n", line)
				}
			})
			return a.emitVerdict(report, report.OK, func() {})
		},
	})
}
