package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/mcp"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/internal/store"
	"github.com/clawsup/clawsup/restart"
	"github.com/clawsup/clawsup/supervisor"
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
			return mcp.Serve(ctx, agentTools{a}, buildVersion(), a.stdin, a.stdout)
		},
	}
	cmd.AddCommand(a.mcpSetupCommand(), a.mcpRemoveCommand())
	return cmd
}

// agentTools holds nothing between calls, since the server lives as long as its conversation.
type agentTools struct{ *app }

func (t agentTools) Submit(ctx context.Context, request record.Request) (record.Restart, error) {
	request.ID = restart.NewID()
	if err := restart.Check(request); err != nil {
		return record.Restart{}, err
	}
	r, err := t.submitRestart(ctx, control.RestartRequest{Request: request})
	if errors.Is(err, control.ErrNoDaemon) { // this server would die with the gateway, so it cannot stand in
		return r, fmt.Errorf("%w, so nothing was restarted; ask the owner to run `clawsup install`", err)
	} else if err != nil {
		return r, err
	}
	return t.awaitRestart(ctx, r, true, func(record.Restart) {})
}

func (t agentTools) Restart(ctx context.Context, id string) (record.Restart, error) {
	st, err := t.openStore(ctx)
	if err != nil {
		return record.Restart{}, err
	}
	defer st.Close()
	if id != "" {
		r, err := st.Restart(ctx, restartID(id))
		if errors.Is(err, store.ErrNotFound) {
			err = fmt.Errorf("there is no restart %q; leave the id out for the latest one", secret.Line(id, 64, t.Secrets(ctx)...))
		}
		return r, err
	}
	latest, err := st.Restarts(ctx, time.Time{}, 1)
	if len(latest) == 0 {
		return record.Restart{}, cmp.Or(err, errors.New("there has been no restart yet"))
	}
	return latest[0], nil
}

func (t agentTools) Status(ctx context.Context) (record.Status, error) {
	return supervisor.Status(ctx, t.options())
}

func (t agentTools) Runs(ctx context.Context, job string, limit int) (runs []record.Run, err error) {
	if job != "" {
		if job, err = cleanName("job", job); err != nil {
			return nil, err
		}
	}
	st, err := t.openStore(ctx)
	if err != nil {
		return nil, err
	}
	defer st.Close()
	runs, err = t.readRuns(ctx, st, store.RunFilter{Job: job, Limit: limit})
	if err == nil && job != "" && len(runs) == 0 {
		err = fmt.Errorf("no job named %q has run; the status tool lists the jobs", job)
	}
	return runs, err
}

func (t agentTools) Incidents(ctx context.Context, all bool) ([]record.Incident, error) {
	return t.readIncidents(ctx, all)
}

func (t agentTools) Secrets(ctx context.Context) []secret.Value { return t.secretsToHide(ctx) }
