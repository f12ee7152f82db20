package main

import (
	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/tether"
)

// holdCommand stands between clawsup and a rehearsal or an updater, which must not outlive it.
func holdCommand() *cobra.Command {
	return &cobra.Command{
		Use:                tether.HolderCommand + " SANDBOX OUTSIDE LOCKDIR COMMAND...",
		Short:              "Run a command until standard input ends",
		Example:            "  clawsup " + tether.HolderCommand + ` "" "" "" sleep 60`,
		Hidden:             true,
		DisableFlagParsing: true,
		Args:               cobra.MinimumNArgs(4),
		PersistentPreRun:   func(*cobra.Command, []string) {}, // it needs no home
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			options := tether.Options{Sandbox: args[0], Outside: args[1], LockDir: args[2]}
			code, err := tether.Hold(ctx, cmd.InOrStdin(), options, args[3:])
			if err != nil {
				code = tether.ExitUnknown
			}
			return exit(code, err)
		},
	}
}
