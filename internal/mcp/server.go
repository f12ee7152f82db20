// Package mcp is what an agent gets of clawsup: tools over the Model Context Protocol, and a skill.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
)

// Name is that of the server and of the skill. OpenClaw puts it before each tool's name.
const Name = "clawsup"

// Backend does the work of the tools. It can approve nothing, so neither can they.
type Backend interface {
	// Submit returns once the request is on disk or refused, and never waits for the restart.
	Submit(ctx context.Context, request record.Request) (record.Restart, error)
	// Restart returns the latest one when id is empty.
	Restart(ctx context.Context, id string) (record.Restart, error)
	Status(ctx context.Context) (record.Status, error)
	// Runs returns those of every job when job is empty.
	Runs(ctx context.Context, job string, limit int) ([]record.Run, error)
	Incidents(ctx context.Context, all bool) ([]record.Incident, error)
	// Secrets are the values that no answer may have.
	Secrets(ctx context.Context) []secret.Value
}

// Serve answers one client until its input ends, or ctx does.
func Serve(ctx context.Context, backend Backend, version string, in io.Reader, out io.Writer) error {
	server := sdk.NewServer(&sdk.Implementation{Name: Name, Version: version}, nil)
	tools{backend}.addTo(server)
	err := server.Run(ctx, newStdio(in, out))
	if err == nil || ctx.Err() != nil || errors.Is(err, io.EOF) {
		return nil //nolint:nilerr // being told to stop is no failure
	}
	return fmt.Errorf("cannot go on serving MCP: %w", err)
}

// add declares a tool whose arguments are In. Its answer has no schema, which a model would pay for in every turn.
// All of it is masked, since it goes to a model's provider, and on to anyone who can write to the agent.
func add[In, Out any](server *sdk.Server, backend Backend, tool *sdk.Tool, call func(context.Context, In) (Out, error)) {
	sdk.AddTool(server, tool, func(ctx context.Context, _ *sdk.CallToolRequest, in In) (*sdk.CallToolResult, any, error) {
		out, err := call(ctx, in)
		known := backend.Secrets(ctx)
		mask := func(text string) string { return secret.Mask(text, known...) }
		if err != nil {
			return nil, nil, errors.New(mask(err.Error()))
		}
		return nil, secret.Throughout(out, mask), nil
	})
}
