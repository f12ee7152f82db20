package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/install"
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

func (a *app) mcpSetupCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "setup",
		Short: "Give OpenClaw's agents the restart tool, and the skill that teaches its use",
		Long: `Add clawsup to OpenClaw's MCP servers with "openclaw mcp set", and write the skill into OpenClaw's
shared skills folder. Run it again after you upgrade or move the program.
OpenClaw lays its config out afresh and keeps the earlier file as a .bak; clawsup puts the comments back.`,
		Example: "  clawsup mcp setup",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.changeAgent(cmd.Context(), a.installer().SetUpAgent)
		},
	})
}

func (a *app) mcpRemoveCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:     "remove",
		Short:   "Take the tools and the skill out of OpenClaw",
		Example: "  clawsup mcp remove",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.changeAgent(cmd.Context(), a.installer().RemoveFromAgent)
		},
	})
}

// changeAgent runs `mcp setup` or `mcp remove`, and prints its report.
func (a *app) changeAgent(ctx context.Context, change func(context.Context) (install.AgentSetup, error)) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	report, err := change(ctx)
	if err != nil {
		return err
	}
	return a.emit(report, func() {
		switch report.Result {
		case install.SetUp:
			a.printf("The agent has clawsup's tools and skill from its next turn.\n")
			a.table([][]string{{"Tools", "mcp.servers." + mcp.Name + " in " + plain(report.Config)}, {"Skill", plain(report.Skill)}})
		case install.Removed:
			a.printf("Removed clawsup's tools and skill from OpenClaw.\n")
		case install.NotSetUp:
			a.printf("OpenClaw has neither clawsup's tools nor its skill, so there is nothing to remove.\n")
		}
	})
}
