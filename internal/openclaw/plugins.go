package openclaw

import (
	"cmp"
	"context"

	"github.com/clawsup/clawsup/internal/record"
)

// pluginHealth is the plugins' part of the answer to health.
type pluginHealth struct {
	Loaded []string
	Errors []struct{ ID, Error string }
}

func (c *Client) pluginStates(health pluginHealth) (plugins []record.PluginState) {
	for _, id := range health.Loaded {
		plugins = append(plugins, record.PluginState{ID: id})
	}
	for _, failed := range health.Errors {
		plugins = append(plugins, record.PluginState{ID: failed.ID, Error: c.Mask(cmp.Or(failed.Error, "no reason given"))})
	}
	return plugins
}

// Plugins returns the plugins that have loaded, and those that have failed to.
func (c *Client) Plugins(ctx context.Context) ([]record.PluginState, error) {
	summary, err := c.Summary(ctx)
	return summary.Plugins, err
}
