package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/restart"
)

func (a *app) updateCommand() *cobra.Command {
	var request control.RestartRequest
	var to string
	var check, noWait bool
	cmd := &cobra.Command{
		Use:   "update",
		Short: "Update OpenClaw, and put back the old release with its state if the new one fails",
		Long: `Update OpenClaw with its own updater, and keep a way back. The gateway is down for some minutes.

clawsup waits until the gateway is idle, keeps the package and a verified copy of the state,
updates, rehearses, restarts and tests the agent. If the new release does not start or loses what
worked, it puts back package, state and config (exit 4). It does so too, with an alert, after a
crash in the next few minutes. Where it can keep no way back, it refuses (exit 3).`,
		Example: "  clawsup update --check\n  clawsup update\n  clawsup update --to 2026.9.6",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("name the release with --to, as in `clawsup update --to %s`", prose.ShellQuote(args[0]))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			request.UpdateTo = record.NewestRelease
			if cmd.Flags().Changed("to") {
				if request.UpdateTo, err = readRelease(to); err != nil {
					return err
				}
			}
			if check {
				return a.checkUpdate(cmd.Context(), request.UpdateTo)
			}
			request.Task = cmp.Or(request.Task, restart.UpdateTask)
			return a.restart(cmd.Context(), request, noWait)
		},
	}
	cmd.Flags().StringVar(&to, "to", "", "install this `VERSION`, tag or .tgz file (default: the newest of OpenClaw's update channel)")
	cmd.Flags().BoolVar(&check, "check", false, "only say what would be installed, and whether it could be undone")
	addRestartFlags(cmd, &request.Request, &noWait)
	return a.withJSON(cmd)
}

// readRelease returns a version or a tag as npm knows it, and a tarball by its absolute path.
func readRelease(typed string) (string, error) {
	if release, ok := restart.ParseRelease(typed); ok {
		return release, nil
	}
	path, err := config.ExpandHome(typed)
	if info, statErr := os.Stat(path); err != nil || statErr != nil || !info.Mode().IsRegular() {
		return "", usageError("--to takes a version such as 2026.9.6, a tag such as beta, or a .tgz file, and %q is none of these", typed)
	}
	return filepath.Abs(path)
}

func (a *app) checkUpdate(ctx context.Context, to string) error {
	plan, err := a.CheckUpdate(ctx, to)
	if err != nil {
		return err
	}
	return a.emit(plan, func() {
		if plan.To == plan.From {
			a.printf("OpenClaw %s is installed, and there is nothing to update.\n", plain(plan.From))
			return
		}
		var paths []string
		for _, folder := range plan.Folders {
			paths = append(paths, folder.Path)
		}
		a.printf("%s\n", plain(fmt.Sprintf("OpenClaw %s is installed, and the update would install %s.\n"+
			"There is room to keep a copy of %s.", plan.From, cmp.Or(plan.To, to), strings.Join(paths, " and "))))
	})
}

// updateSummary is for an update that has completed.
func updateSummary(r record.Restart) string {
	if len(r.Starts) == 0 {
		return plain(fmt.Sprintf("OpenClaw %s is installed, so there was nothing to update, and nothing was touched.", r.Update.From))
	}
	text := fmt.Sprintf("OpenClaw %s has replaced %s.", r.Update.To, r.Update.From)
	if r.OnProbation() {
		text += fmt.Sprintf(" A crash before %s undoes that, and so does `clawsup undo`.", prose.Time(r.Update.ProbationUntil, time.Now()))
	}
	return plain(text)
}
