package openclaw

import (
	"context"

	"github.com/clawsup/clawsup/internal/record"
)

// Summary is what the gateway's health method says, besides its channels.
type Summary struct {
	Plugins []record.PluginState
}

// Summary asks the gateway for its own account of its health, which it keeps cached.
func (c *Client) Summary(ctx context.Context) (Summary, error) {
	var health struct{ Plugins pluginHealth }
	err := c.query(ctx, "health", params{}, &health)
	return Summary{Plugins: c.pluginStates(health.Plugins)}, err
}
