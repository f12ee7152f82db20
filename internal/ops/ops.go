// Package ops is what an owner can ask of clawsup. The commands and the agent's tools call a Client, which asks the
// daemon if one runs. The daemon answers from its Local, which also feeds the page. With no daemon, the Client makes its own.
package ops

import (
	"context"
	"log/slog"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/gateway"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/internal/store"
)

// askTimeout is how long a daemon gets to answer a question before the client finds the answer itself.
const askTimeout = 5 * time.Second

// Client does operations on one home. It holds nothing between calls.
type Client struct {
	Home config.Home
	// Warnf tells the user of something beside the result.
	Warnf func(format string, args ...any)
}

// Config reads the home's config. In place of a bad one it returns the last one that was accepted, and warns.
func (c Client) Config() (*config.Config, error) {
	cfg, err := config.Load(c.Home.ConfigFile())
	if err == nil && cfg.FileProblems != nil {
		c.Warnf("%s", configWarning(cfg))
	}
	return cfg, err
}

// Secrets returns the values that no output may have. With an invalid config it returns those from elsewhere.
func (c Client) Secrets(ctx context.Context) []secret.Value {
	cfg, err := c.Config()
	if err != nil {
		cfg = &config.Config{}
	}
	return gateway.AllSecrets(ctx, c.Home, cfg)
}

// OpenStore opens the home's store, creating both as needed. The caller closes it.
func (c Client) OpenStore(ctx context.Context) (*store.Store, error) {
	if err := c.Home.Create(); err != nil {
		return nil, err
	}
	return store.Open(ctx, c.Home.Database())
}

// withStore calls use with the home's store.
func withStore[T any](ctx context.Context, c Client, use func(*store.Store) (T, error)) (result T, err error) {
	st, err := c.OpenStore(ctx)
	if err != nil {
		return result, err
	}
	defer st.Close()
	return use(st)
}

// withConfigAndStore calls use with the home's config and store.
func withConfigAndStore[T any](ctx context.Context, c Client, use func(*config.Config, *store.Store) (T, error)) (result T, err error) {
	cfg, err := c.Config()
	if err != nil {
		return result, err
	}
	return withStore(ctx, c, func(st *store.Store) (T, error) { return use(cfg, st) })
}

// ask makes a call to the daemon that takes no argument.
func ask[Out any](ctx context.Context, c Client, route control.Route[control.None, Out], limit time.Duration) (Out, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return control.Call(ctx, c.Home.Socket(), route, control.None{})
}

// NotifyDaemon tells the daemon that this process has changed the store, and reports whether one heard.
// A daemon that misses it sees the change within seconds all the same.
func (c Client) NotifyDaemon(ctx context.Context) (heard bool) {
	_, err := ask(ctx, c, control.Changed, time.Second)
	return err == nil
}

// newLocal returns a Local for one operation. st may be nil if the operation needs none.
func (c Client) newLocal(cfg *config.Config, st *store.Store) *Local {
	return NewLocal(c.Home, cfg, st, slog.New(slog.DiscardHandler))
}

// local is newLocal for an operation that needs the gateway to have been looked for.
func (c Client) local(ctx context.Context, cfg *config.Config, st *store.Store) *Local {
	l := c.newLocal(cfg, st)
	l.Gateways.Refresh(ctx)
	return l
}

// SetPause begins a pause, or with nil ends it.
func (c Client) SetPause(ctx context.Context, pause *record.Pause) error {
	st, err := c.OpenStore(ctx)
	if err != nil {
		return err
	}
	defer st.Close()
	if err := st.Update(ctx, func(tx *store.Tx) error { return tx.SetPause(pause) }); err != nil {
		return err
	}
	c.NotifyDaemon(ctx)
	return nil
}
