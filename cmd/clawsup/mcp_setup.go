package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/mcp"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/supervisor"
)

// agentSetup is the report of `clawsup mcp setup` and `clawsup mcp remove`.
type agentSetup struct {
	// Result is "set_up", "removed" or "not_set_up".
	Result string `json:"result"`
	Config string `json:"config"`
	Skill  string `json:"skill"`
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
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			install, err := a.findOpenClaw(ctx)
			if err != nil {
				return err
			}
			server, command, err := a.agentCommands()
			if err != nil {
				return record.Refusal(err.Error())
			}
			if err := install.SetToolServer(ctx, mcp.Name, server); err != nil {
				return fmt.Errorf("cannot add the tool, so the skill was not written either: %w", err)
			}
			report := agentSetup{"set_up", install.ConfigFile, install.SkillFile(mcp.Name)}
			if err := writeSkill(report.Skill, mcp.Skill(command)); err != nil {
				return fmt.Errorf("added the tool, but cannot write the skill: %w", err)
			}
			if _, err := control.Call(ctx, a.home.Socket(), control.Status, control.None{}); errors.Is(err, control.ErrNoDaemon) {
				a.warnf("the daemon is not running, so the agent cannot restart yet; run `clawsup install`")
			}
			return a.emit(report, func() {
				a.printf("The agent has clawsup's tools and skill from its next turn.\n")
				a.table([][]string{{"Tools", "mcp.servers." + mcp.Name + " in " + plain(report.Config)}, {"Skill", plain(report.Skill)}})
			})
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
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			install, err := a.findOpenClaw(ctx)
			if err != nil {
				return err
			}
			report, said := agentSetup{"removed", install.ConfigFile, install.SkillFile(mcp.Name)}, "Removed clawsup's tools and skill from OpenClaw."
			hadTools := install.HasToolServer(mcp.Name) || install.Unread != nil // in doubt, OpenClaw decides
			if hadTools {
				if err := install.RemoveToolServer(ctx, mcp.Name); err != nil {
					return fmt.Errorf("cannot remove the tool: %w", err)
				}
			}
			switch err := os.Remove(report.Skill); {
			case err == nil:
				os.Remove(filepath.Dir(report.Skill)) // unless the owner keeps files in it
			case !errors.Is(err, fs.ErrNotExist):
				return fmt.Errorf("cannot remove the skill: %w", err)
			case !hadTools:
				report.Result, said = "not_set_up", "OpenClaw has neither clawsup's tools nor its skill, so there is nothing to remove."
			}
			return a.emit(report, func() { a.printf("%s\n", said) })
		},
	})
}

func (a *app) findOpenClaw(ctx context.Context) (openclaw.Install, error) {
	cfg, err := a.loadConfig()
	switch {
	case err != nil:
		return openclaw.Install{}, err
	case sudoer() != "":
		return openclaw.Install{}, record.Refusal("under sudo this would change root's OpenClaw; run it without sudo")
	case cfg.Gateway.Kind != config.KindOpenClaw:
		return openclaw.Install{}, record.Refusal(fmt.Sprintf("gateway.kind is %q, so there is no OpenClaw to change; give any other MCP client the command `clawsup mcp`", cfg.Gateway.Kind))
	}
	g, err := supervisor.FindGateway(ctx, a.home, cfg)
	if err != nil {
		return openclaw.Install{}, err
	}
	return g.Install, nil
}

// agentCommands returns how the gateway starts our server, and how its agent calls us from a shell.
// Neither has this shell's PATH or variables.
func (a *app) agentCommands() (server openclaw.ToolServer, command string, err error) {
	program, err := ownProgram()
	if err == nil {
		err = checkLasting(program, a.home)
	}
	if err != nil {
		return server, "", err
	}
	if strings.Contains(program+a.home.Dir, "${") {
		return server, "", fmt.Errorf("OpenClaw would take the ${ in %s or %s for a variable; rename that folder", program, a.home.Dir)
	}
	server = openclaw.ToolServer{Command: program, Args: []string{"mcp"}, Env: map[string]string{"CLAWSUP_HOME": a.home.Dir}}
	if command, err = syntax.Quote(program, syntax.LangPOSIX); err != nil {
		return server, "", fmt.Errorf("cannot put %q in a command: %w", program, err)
	}
	if a.home.Profile != "" {
		server.Args, command = append(server.Args, "--profile", a.home.Profile), command+" --profile "+a.home.Profile
	}
	if os.Getenv("CLAWSUP_HOME") != "" {
		home, err := syntax.Quote(a.home.Dir, syntax.LangPOSIX)
		if err != nil {
			return server, "", fmt.Errorf("cannot put %q in a command: %w", a.home.Dir, err)
		}
		command = "CLAWSUP_HOME=" + home + " " + command
	}
	return server, command, nil
}

func writeSkill(file, text string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(file, []byte(text), 0o644, renameio.WithTempDir(filepath.Dir(file)))
}
