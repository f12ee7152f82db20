package ops

import (
	"context"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/doctor"
	"github.com/clawsup/clawsup/internal/gateway"
	"github.com/clawsup/clawsup/internal/record"
)

// Checks says how far Diagnose goes. The zero value takes a fraction of a second.
type Checks struct {
	// Config also runs OpenClaw's validator on the gateway's config, which takes seconds.
	Config bool
	// Spin, if set, is the command that `doctor --measure` times.
	Spin []string
}

// Diagnose returns doctor's findings for this machine, gravest first. It needs no daemon, and writes nothing.
func (c Client) Diagnose(ctx context.Context, cfg *config.Config, checks Checks) []record.Finding {
	scope, g := c.doctorScope(ctx, cfg)
	scope.Spin = checks.Spin
	if checks.Config && g != nil && g.HasOwnValidator() {
		scope.Validate = func(ctx context.Context) ([]record.Objection, error) {
			set, err := configs.Read(g)
			if err != nil && !set.Main.Missing {
				return nil, err
			}
			return g.Install.Validate(ctx, set)
		}
	}
	return doctor.CheckMachine(ctx, scope)
}

// Tree returns the process trees of the gateway and of the running jobs. It needs no daemon, and writes nothing.
func (c Client) Tree(ctx context.Context) ([]record.ProcessNode, error) {
	cfg, err := c.Config()
	if err != nil {
		return nil, err
	}
	scope, _ := c.doctorScope(ctx, cfg)
	return doctor.Tree(ctx, scope)
}

// doctorScope gathers what is known of the gateway, which is nil if there is none. Unlike Status, it opens no store.
func (c Client) doctorScope(ctx context.Context, cfg *config.Config) (doctor.Scope, *gateway.Instance) {
	scope := doctor.Scope{Home: c.Home, Config: cfg}
	scope.Status, _ = ask(ctx, c, control.Status, askTimeout) // with no daemon, we look ourselves
	l := c.local(ctx, cfg, nil)
	g, _ := l.Gateways.Last()
	if g == nil {
		return scope, nil
	}
	scope.Secrets, scope.OwnerBot = l.Gateways.Secrets(), l.routes(cfg).OwnerBot
	if status := &scope.Status.Gateway; status.PID == 0 {
		g.Describe(status)
		status.PID = gateway.PID(g.Observe(ctx))
	}
	return scope, g
}
