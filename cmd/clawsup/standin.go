package main

import (
	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/standin"
)

// standinCommand is the `openclaw` of the demo and of the quick tests.
func standinCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "standin ARG…",
		Short:              "Act as the openclaw command, with a small built-in gateway",
		Example:            "  clawsup standin gateway run",
		Hidden:             true,
		DisableFlagParsing: true,
		RunE:               func(_ *cobra.Command, args []string) error { return exit(standin.Main(args), nil) },
	}
}
