package install

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"mvdan.cc/sh/v3/syntax"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/gateway"
	"github.com/clawsup/clawsup/internal/mcp"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

// AgentSetup is the result of `clawsup mcp setup` and `clawsup mcp remove`.
type AgentSetup struct {
	// Result is "set_up", "removed" or "not_set_up".
	Result string `json:"result"`
	Config string `json:"config"`
	Skill  string `json:"skill"`
}

// SetUpAgent adds clawsup to OpenClaw's MCP servers, and writes the skill.
func (i Installer) SetUpAgent(ctx context.Context) (AgentSetup, error) {
	g, err := i.gatewayToChange(ctx)
	if err != nil {
		return AgentSetup{}, err
	}
	target := g.Install
	report := AgentSetup{Result: SetUp, Config: target.ConfigFile, Skill: target.SkillFile(mcp.Name)}
	server, command, err := agentCommands(i.Home)
	if err != nil {
		return report, record.Refusal(err.Error())
	}
	if err := target.SetToolServer(ctx, mcp.Name, server); err != nil {
		return report, fmt.Errorf("cannot add the tool, so the skill was not written either: %w", err)
	}
	if err := writeSkill(report.Skill, mcp.Skill(command)); err != nil {
		return report, fmt.Errorf("added the tool, but cannot write the skill: %w", err)
	}
	if _, err := control.Call(ctx, i.Home.Socket(), control.Status, control.None{}); errors.Is(err, control.ErrNoDaemon) {
		i.Warnf("the daemon is not running, so the agent cannot restart yet; run `clawsup install`")
	}
	return report, nil
}

// RemoveFromAgent takes out what SetUpAgent put in.
func (i Installer) RemoveFromAgent(ctx context.Context) (AgentSetup, error) {
	g, err := i.gatewayToChange(ctx)
	if err != nil {
		return AgentSetup{}, err
	}
	target := g.Install
	report := AgentSetup{Result: NotSetUp, Config: target.ConfigFile, Skill: target.SkillFile(mcp.Name)}
	if target.HasToolServer(mcp.Name) || target.ConfigErr != nil { // in doubt, OpenClaw decides
		if err := target.RemoveToolServer(ctx, mcp.Name); err != nil {
			return report, fmt.Errorf("cannot remove the tool: %w", err)
		}
		report.Result = Removed
	}
	switch err := os.Remove(report.Skill); {
	case err == nil:
		os.Remove(filepath.Dir(report.Skill)) // unless the owner keeps files in it
		report.Result = Removed
	case !errors.Is(err, fs.ErrNotExist):
		return report, fmt.Errorf("cannot remove the skill: %w", err)
	}
	return report, nil
}

func (i Installer) gatewayToChange(ctx context.Context) (*gateway.Instance, error) {
	if sudoUser() != "" {
		return nil, record.Refusal("under sudo this would change root's OpenClaw; run it without sudo")
	}
	cfg, err := i.Config()
	if err != nil {
		return nil, err
	}
	if cfg.Gateway.Kind != config.KindOpenClaw {
		return nil, record.Refusal(fmt.Sprintf(
			"gateway.kind is %q, so there is no OpenClaw to change; any other MCP client can run `clawsup mcp`", cfg.Gateway.Kind))
	}
	return gateway.Find(ctx, i.Home, cfg)
}

// leaveOpenClaw takes the MCP tool, the skill and the plugin out of OpenClaw, and adds what came of that to report.
func (i Installer) leaveOpenClaw(ctx context.Context, report *Removal) {
	if sudoUser() != "" {
		report.Warnings = append(report.Warnings,
			"OpenClaw was left alone under sudo; run `clawsup uninstall` again without it, to take clawsup's tools and chat commands out")
		return
	}
	g, err := i.gatewayToChange(ctx)
	if _, badConfig := errors.AsType[config.Problems](err); badConfig {
		report.Warnings = append(report.Warnings, "OpenClaw was left alone, since config.toml cannot be read; fix it, and uninstall again")
	}
	if err != nil { // else there is no OpenClaw
		return
	}
	hadPlugin, chatErr := removeChatInPlace(ctx, g)
	if hadPlugin && chatErr == nil {
		report.TakenOut = append(report.TakenOut, "the chat commands")
	}
	agent, agentErr := AgentSetup{}, error(nil)
	if _, err := os.Stat(g.Install.SkillFile(mcp.Name)); err == nil || g.Install.HasToolServer(mcp.Name) {
		agent, agentErr = i.RemoveFromAgent(ctx)
	}
	if agent.Result == Removed && agentErr == nil {
		report.TakenOut = append(report.TakenOut, "the MCP tools", "the skill")
	}
	if err := errors.Join(chatErr, agentErr); err != nil {
		report.Incomplete = true
		report.Warnings = append(report.Warnings, err.Error()+"\nRun `clawsup uninstall` again once that is fixed.")
	}
}

// agentCommands returns how the gateway starts our server, and how its agent calls us from a shell.
// Neither has this shell's PATH or variables.
func agentCommands(home config.Home) (server openclaw.ToolServer, command string, err error) {
	program, err := programPath()
	if err == nil {
		err = checkPermanent(program, home)
	}
	if err != nil {
		return server, "", err
	}
	if strings.Contains(program+home.Dir, "${") {
		return server, "", fmt.Errorf("OpenClaw would take the ${ in %s or %s for a variable; rename that folder", program, home.Dir)
	}
	server = openclaw.ToolServer{Command: program, Args: []string{"mcp"}, Env: map[string]string{"CLAWSUP_HOME": home.Dir}}
	if command, err = syntax.Quote(program, syntax.LangPOSIX); err != nil {
		return server, "", fmt.Errorf("cannot put %q in a command: %w", program, err)
	}
	if home.Profile != "" {
		server.Args = append(server.Args, "--profile", home.Profile)
		command += " --profile " + home.Profile
	}
	if os.Getenv("CLAWSUP_HOME") != "" {
		dir, err := syntax.Quote(home.Dir, syntax.LangPOSIX)
		if err != nil {
			return server, "", fmt.Errorf("cannot put %q in a command: %w", home.Dir, err)
		}
		command = "CLAWSUP_HOME=" + dir + " " + command
	}
	return server, command, nil
}

func writeSkill(file, text string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(file, []byte(text), 0o644, renameio.WithTempDir(filepath.Dir(file)))
}
