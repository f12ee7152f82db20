// Package mcp is what an agent gets of clawsup: tools over the Model Context Protocol, and a skill.
package mcp

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/internal/store"
)

// Name is that of the server and of the skill. OpenClaw puts it before each tool's name.
const Name = "clawsup"

//go:embed SKILL.md
var skill string

// Skill returns the SKILL.md that teaches an agent to restart through clawsup.
// command is shell text that runs clawsup, whatever the agent's PATH.
func Skill(command string) string { return strings.ReplaceAll(skill, "@CLAWSUP@", command) }

// Operations is the part of ops.Client that the tools may call. It can approve nothing, so neither can they.
type Operations interface {
	Submit(ctx context.Context, request control.RestartRequest) (record.Restart, error)
	Follow(ctx context.Context, r record.Restart, acceptedOnly bool, progress func(record.Restart)) (record.Restart, error)
	Restart(ctx context.Context, id string) (record.Restart, error)
	Restarts(ctx context.Context, limit int) ([]record.Restart, error)
	Status(ctx context.Context) (record.Status, error)
	Runs(ctx context.Context, filter store.RunFilter) ([]record.Run, error)
	Incidents(ctx context.Context, all bool) ([]record.Incident, error)
	GatewayExcludesTool(ctx context.Context, server, tool string) bool
	Secrets(ctx context.Context) []secret.Value
}

// Serve answers one agent until its input ends, or ctx does.
func Serve(ctx context.Context, client Operations, version string, in io.Reader, out io.Writer) error {
	server := sdk.NewServer(&sdk.Implementation{Name: Name, Version: version}, nil)
	tools{client}.addTo(server)
	err := server.Run(ctx, newStdio(in, out))
	if err == nil || ctx.Err() != nil || errors.Is(err, io.EOF) {
		return nil //nolint:nilerr // being told to stop is no failure
	}
	return fmt.Errorf("cannot go on serving MCP: %w", err)
}

// add declares a tool whose arguments are In. Its answer has no schema, which a model would pay for in every turn.
// All of it is masked, since it goes to a model's provider, and on to anyone who can write to the agent.
func add[In, Out any](server *sdk.Server, client Operations, tool *sdk.Tool, call func(context.Context, In) (Out, error)) {
	sdk.AddTool(server, tool, func(ctx context.Context, _ *sdk.CallToolRequest, in In) (*sdk.CallToolResult, any, error) {
		out, err := call(ctx, in)
		known := client.Secrets(ctx)
		mask := func(text string) string { return secret.Mask(text, known...) }
		if err != nil {
			return nil, nil, errors.New(mask(err.Error()))
		}
		return nil, secret.MaskFields(out, mask), nil
	})
}
