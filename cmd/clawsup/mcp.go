package main

import (
	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/mcp"
)

func (a *app) mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve the agent's tools over MCP, or set them up in OpenClaw",
		Long: `Serve the agent's tools over the Model Context Protocol, on stdin and stdout: gateway_restart,
and the read-only status, restart_outcome, runs and incidents. No tool approves a restart.
OpenClaw starts this by itself after "clawsup mcp setup".`,
		Example: "  clawsup mcp setup\n  clawsup mcp",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			if isTerminal(a.stdout) {
				a.warnf("waiting for an MCP client on stdin. To give your agent these tools, press Ctrl-C and run `clawsup mcp setup`")
			}
			return mcp.Serve(ctx, a.Client, buildVersion(), a.stdin, a.stdout)
		},
	}
	cmd.AddCommand(a.mcpSetupCommand(), a.mcpRemoveCommand())
	return cmd
}
