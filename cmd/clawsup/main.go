// Command clawsup supervises an OpenClaw agent gateway: it restarts it safely, and makes silent failure loud.
package main

import (
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/schedule"
)

func main() {
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	// This must come before any use of the time. A bad TZ is no reason to leave a job or a restart undone.
	zone, err := schedule.MachineZone(os.Getenv("TZ"))
	if err != nil {
		a.warnf("%v", err)
	}
	time.Local = zone
	os.Exit(a.execute(context.Background(), os.Args[1:]))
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
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("The gateway:", a.restartCommand(), a.rehearseCommand(), a.undoCommand(), a.updateCommand(), a.restartsCommand(),
		a.approveCommand(), a.cancelCommand(), a.pauseCommand(), a.unpauseCommand())
	group("Jobs and locks:", a.runCommand(), a.runsCommand(), a.logsCommand(), a.forgetCommand(), a.lockCommand(), a.guardCommand())
	group("What is going on:", a.statusCommand(), a.doctorCommand(), a.treeCommand(), a.smokeCommand(),
		a.auditCommand(), a.incidentsCommand(), a.ackCommand())
	group("Setting up:", a.notifyCommand(), a.metricsCommand(), a.installCommand(), a.uninstallCommand(), a.launchdCheckCommand(),
		a.mcpCommand(), a.chatCommand(), a.completionCommand(), a.manCommand(), a.demoCommand(),
		a.daemonCommand(), a.configCommand(), a.versionCommand())
	root.AddCommand(standinCommand(), killFamilyCommand(), holdCommand())
	return root
}
