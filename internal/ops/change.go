package ops

import (
	"context"
	"errors"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/gateway"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
	"github.com/clawsup/clawsup/restart"
)

// rehearseTimeout covers the validator and three trials, behind another rehearsal.
const rehearseTimeout = 20 * time.Minute

// withManager calls use with the gateway, and with a manager that answers questions and restarts nothing.
func withManager[T any](ctx context.Context, c Client, use func(*restart.Manager, *gateway.Instance) (T, error)) (T, error) {
	return withConfigAndStore(ctx, c, func(cfg *config.Config, st *store.Store) (result T, _ error) {
		g, err := gateway.Find(ctx, c.Home, cfg)
		if err != nil {
			return result, err
		}
		return use(restart.New(restart.Options{
			Store: st, ConfigsDir: c.Home.ConfigsDir(), UpdatesDir: c.Home.UpdatesDir(),
			Config: func() *config.Config { return cfg }, LogError: func(string, error) {},
		}), g)
	})
}

// Rehearse validates a config and boots it apart from the live gateway. candidate is its main file, or nil for the one on disk.
// The daemon does it if there is one, since a child gateway has the daemon's environment.
func (c Client) Rehearse(ctx context.Context, candidate []byte) (record.Rehearsal, error) {
	ctx, cancel := context.WithTimeout(ctx, rehearseTimeout)
	defer cancel()
	result, err := control.Call(ctx, c.Home.Socket(), control.Rehearse, control.RehearseRequest{Config: candidate})
	if !errors.Is(err, control.ErrNoDaemon) {
		return result, err
	}
	return withManager(ctx, c, func(m *restart.Manager, g *gateway.Instance) (record.Rehearsal, error) {
		return m.Rehearse(ctx, g, candidate)
	})
}

// CheckUpdate returns what an update would install and keep, or the refusal that it would get. It changes nothing.
func (c Client) CheckUpdate(ctx context.Context, to string) (record.Update, error) {
	return withManager(ctx, c, func(m *restart.Manager, g *gateway.Instance) (record.Update, error) { return m.CheckUpdate(ctx, g, to) })
}

// GatewayExcludesTool reports whether the gateway's config takes a tool of an MCP server away from its agent.
func (c Client) GatewayExcludesTool(ctx context.Context, server, tool string) bool {
	cfg, err := c.Config()
	if err != nil {
		return false
	}
	g, err := gateway.Find(ctx, c.Home, cfg)
	return err == nil && g.Install.ExcludesTool(server, tool)
}
