// Command clawsup supervises an OpenClaw agent gateway: it restarts it safely, and makes silent failure loud.
package main

import (
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/schedule"
)

// The groups of commands in the help.
const (
	groupGateway = "gateway"
	groupJobs    = "jobs"
	groupLook    = "look"
	groupSetup   = "setup"
)

func main() {
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	a.useMachineZone()
	os.Exit(a.execute(context.Background(), os.Args[1:]))
}

// useMachineZone must come before any use of the time. A bad TZ is no reason to leave a job or a restart undone.
func (a *app) useMachineZone() {
	zone, err := schedule.MachineZone(os.Getenv("TZ"))
	if err != nil {
		a.warnf("%v", err)
	}
	time.Local = zone
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "clawsup",
		Short: "Restart an OpenClaw gateway safely, and make silent failure loud",
		Example: `  clawsup install
  clawsup restart --task "apply the browser profile"
  clawsup status`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVar(&a.profile, "profile", "", "use OpenClaw's profile `NAME`, and the home ~/.clawsup-NAME")
	root.AddGroup(
		&cobra.Group{ID: groupGateway, Title: "The gateway:"},
		&cobra.Group{ID: groupJobs, Title: "Jobs and locks:"},
		&cobra.Group{ID: groupLook, Title: "What is going on:"},
		&cobra.Group{ID: groupSetup, Title: "Setting up:"},
	)
	add := func(group string, commands ...*cobra.Command) {
		for _, command := range commands {
			command.GroupID = group
			root.AddCommand(command)
		}
	}

	add(groupJobs, a.runCommand(), a.runsCommand(), a.logsCommand(), a.lockCommand(), a.guardCommand())

	add(groupGateway, a.restartCommand(), a.restartsCommand(), a.approveCommand(), a.cancelCommand(), a.pauseCommand(), a.unpauseCommand())

	add(groupLook, a.statusCommand())

	add(groupLook, a.doctorCommand(), a.treeCommand())
	add(groupLook, a.smokeCommand())

	add(groupLook, a.auditCommand())

	add(groupLook, a.incidentsCommand())
	add(groupSetup, a.notifyCommand())

	add(groupSetup, a.metricsCommand())

	add(groupSetup, a.installCommand(), a.uninstallCommand(), a.launchdCheckCommand())
	add(groupSetup, a.mcpCommand(), a.completionCommand(), a.manCommand())

	add(groupSetup, a.demoCommand(), a.daemonCommand(), a.configCommand(), a.versionCommand())

	root.AddCommand(standinCommand(), killFamilyCommand())
	return root
}
