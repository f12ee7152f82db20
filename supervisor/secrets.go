package supervisor

import (
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/secret"
)

// managerPatience is how long the service manager is waited for when only secrets are wanted.
const managerPatience = 2 * time.Second

// GatewaySecrets returns the secrets in the gateway's config, its includes, its .env files and its service.
// It needs neither the gateway nor the daemon to run, and leaves out what it cannot read.
func GatewaySecrets(ctx context.Context, options Options, cfg *config.Config) []secret.Value {
	if cfg.Gateway.Kind == config.KindNone {
		return nil
	}
	// A config that could not be read is empty, and then the gateway is looked for in the usual places.
	settings := cfg.Gateway
	settings.Kind, settings.Manager = cmp.Or(settings.Kind, config.KindOpenClaw), cmp.Or(settings.Manager, config.ManagerAuto)
	ctx, cancel := context.WithTimeout(ctx, managerPatience)
	defer cancel()
	if g, err := locate(ctx, options.Home, &config.Config{Gateway: settings}, nil); err == nil {
		return g.secrets
	}
	g := &Gateway{Config: settings, home: options.Home}
	if settings.Kind != config.KindOpenClaw || g.locateOpenClaw() != nil { // its files may be found without its service
		return nil
	}
	return g.secrets
}

// KnownSecrets returns every secret that a command can know: the config's, its own environment's and the gateway's.
func KnownSecrets(ctx context.Context, options Options, cfg *config.Config) []secret.Value {
	return slices.Concat(ownSecrets(cfg), GatewaySecrets(ctx, options, cfg))
}

// ownSecrets include those of the environment, which every program that clawsup starts inherits and can print.
func ownSecrets(cfg *config.Config) []secret.Value {
	return slices.Concat(cfg.Secrets, secret.InEnvironment(os.Environ()))
}

// secrets returns every secret that the daemon knows.
func (d *daemon) secrets() []secret.Value {
	if g := d.gateway.get().Gateway; g != nil {
		return slices.Concat(d.config.get().Secrets, g.secrets) // the config may be newer than the search
	}
	return ownSecrets(d.config.get())
}

// mask hides every secret that the daemon knows in text.
func (d *daemon) mask(text string) string { return secret.Mask(text, d.secrets()...) }
