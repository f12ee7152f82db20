package main

import (
	"context"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/supervisor"
)

// secretsToHide returns the values that a command's output must not have. With an invalid config it returns the others.
func (a *app) secretsToHide(ctx context.Context) []secret.Value {
	cfg, err := a.loadConfig()
	if err != nil {
		cfg = &config.Config{}
	}
	return supervisor.KnownSecrets(ctx, a.options(), cfg)
}
