package openclaw

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/prose"
)

// toolTimeout outlasts a rehearsal. By default the gateway gives up on a tool after a minute.
const toolTimeout = 10 * time.Minute

// ToolServer is a program that serves MCP on its standard streams.
type ToolServer struct {
	Command string
	Args    []string
	Env     map[string]string
}

// SkillFile is where a skill of that name is found by every agent of the gateway.
func (i Install) SkillFile(name string) string {
	return filepath.Join(i.local.stateDir, "skills", name, "SKILL.md")
}

// HasToolServer reports whether the gateway's config has an MCP server of that name.
func (i Install) HasToolServer(name string) bool {
	return i.local.config.at("mcp", "servers", name).object() != nil
}

// ExcludesTool reports whether the owner has taken a tool of an MCP server away from the agent, by its name.
func (i Install) ExcludesTool(server, tool string) bool {
	return i.local != nil && i.local.config.at("mcp", "servers", server, "toolFilter", "exclude").lists(tool)
}

// SetToolServer saves server in the gateway's config, with OpenClaw's own command.
// Other settings of an entry of that name, such as the owner's tool filter, stay.
func (i Install) SetToolServer(ctx context.Context, name string, server ToolServer) error {
	entry := params{}
	maps.Copy(entry, i.local.config.at("mcp", "servers", name).object())
	entry["command"], entry["args"], entry["env"] = server.Command, server.Args, server.Env
	if entry["requestTimeoutMs"] == nil {
		entry["requestTimeoutMs"] = toolTimeout.Milliseconds()
	}
	text, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	return i.changeServers(ctx, "set", name, string(text))
}

// RemoveToolServer takes an MCP server out of the gateway's config.
func (i Install) RemoveToolServer(ctx context.Context, name string) error {
	return i.changeServers(ctx, "unset", name)
}

func (i Install) changeServers(ctx context.Context, verb string, args ...string) error {
	cmd, err := i.command(slices.Concat([]string{"mcp", verb}, args)...)
	if err != nil {
		return err
	}
	earlier, _ := readFile(i.ConfigFile) // a file that cannot be read has no comments to keep
	cmd.Combined = true
	output, err := cmd.Run(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return i.timeoutError(verb, cmd.Timeout, earlier)
	} else if err != nil {
		return fmt.Errorf("`openclaw mcp %s` failed (%w): %s", verb, err, i.outputTail(output.Stdout))
	}
	if err := restoreComments(i.ConfigFile, earlier); err != nil {
		return fmt.Errorf("the change is saved, but cannot put back the comments of %s; copy them from %[1]s.bak: %w", i.ConfigFile, err)
	}
	return nil
}

// timeoutError explains an `openclaw mcp` that was stopped at its limit. earlier is the config from before it.
func (i Install) timeoutError(verb string, limit time.Duration, earlier []byte) error {
	state := "is unchanged"
	if now, _ := readFile(i.ConfigFile); !bytes.Equal(now, earlier) {
		state = "has changed all the same, and its earlier text is in the .bak file beside it"
	}
	return fmt.Errorf("`openclaw mcp %s` timed out after %s and was stopped, and %s %s. OpenClaw's commands are that slow "+
		"while the machine is busy or the gateway is starting; try again once `openclaw mcp list` answers",
		verb, prose.Duration(limit), i.ConfigFile, state)
}
