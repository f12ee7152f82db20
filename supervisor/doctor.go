package supervisor

import (
	"context"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/doctor"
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
func Diagnose(ctx context.Context, home config.Home, cfg *config.Config, checks Checks) []record.Finding {
	scope, g := glance(ctx, home, cfg)
	scope.Spin = checks.Spin
	if checks.Config && g != nil && cfg.Gateway.Kind == config.KindOpenClaw && g.Install.Entry != "" && g.unreadLaunch == nil && g.Name() != string(config.ManagerCommands) {
		scope.Validate = func(ctx context.Context) ([]record.Objection, error) { return g.Install.Validate(ctx, g.ConfigFile()) }
	}
	return doctor.Machine(ctx, scope)
}

// Tree returns the process trees of the gateway and of the running jobs. It needs no daemon, and writes nothing.
func Tree(ctx context.Context, home config.Home, cfg *config.Config) ([]record.Branch, error) {
	scope, _ := glance(ctx, home, cfg)
	return doctor.Tree(ctx, scope)
}

// glance gathers what is known of the gateway, which is nil if there is none. Unlike Status, it opens no store.
func glance(ctx context.Context, home config.Home, cfg *config.Config) (doctor.Scope, *Gateway) {
	asking, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	scope := doctor.Scope{Home: home, Config: cfg}
	scope.Status, _ = control.Call(asking, home.Socket(), control.Status, control.None{}) // with no daemon, we look ourselves
	d := newDaemon(Options{Home: home}, cfg, nil)
	g, err := d.relocate(ctx)
	if err != nil {
		return scope, nil
	}
	scope.Secrets, scope.OwnerBot = g.secrets, d.routes().Describe(d.chats(cfg)).OwnerBot
	if status := &scope.Status.Gateway; status.PID == 0 {
		g.describe(status)
		seen := g.Observe(ctx)
		if status.PID = seen.Service.PID; seen.Listener.PID != 0 && seen.Stranger == "" {
			status.PID = seen.Listener.PID
		}
	}
	return scope, g
}
