package openclaw

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/clawsup/clawsup/internal/record"
)

// pluginHealth is the plugins' part of the answer to health.
type pluginHealth struct {
	Loaded []string
	// Errors can have a plugin that has loaded, when a service of it has failed.
	Errors []struct{ ID, Error string }
	// Unavailable has those that the gateway would not load, because their files did not pass its check.
	Unavailable []struct {
		ID         string
		Diagnostic struct{ Reason, Detail string }
	}
}

// pluginStates has one state for each plugin, in the order of their ids.
func (c *Client) pluginStates(health pluginHealth) (plugins []record.PluginState) {
	const unexplained = "no reason given"
	failures := map[string]string{}
	for _, id := range health.Loaded {
		failures[id] = ""
	}
	for _, failed := range health.Errors {
		failures[failed.ID] = cmp.Or(failures[failed.ID], failed.Error, unexplained)
	}
	for _, refused := range health.Unavailable {
		failures[refused.ID] = cmp.Or(failures[refused.ID], refused.Diagnostic.Detail, refused.Diagnostic.Reason, unexplained)
	}
	for _, id := range slices.Sorted(maps.Keys(failures)) {
		plugins = append(plugins, record.PluginState{ID: id, Error: c.Mask(failures[id])})
	}
	return plugins
}

// Plugins returns the plugins that have loaded, and those that have failed. The gateway's answer can be a minute old.
func (c *Client) Plugins(ctx context.Context) ([]record.PluginState, error) {
	summary, err := c.Summary(ctx)
	return summary.Plugins, err
}

// EnabledPlugins returns the ids of the plugins that are installed and enabled, whether or not the gateway
// has needed to load them yet. It returns errors.ErrUnsupported when the gateway cannot say.
func (c *Client) EnabledPlugins(ctx context.Context) (ids []string, err error) {
	if !c.offers("plugins.list") {
		return nil, errors.ErrUnsupported
	}
	var list struct {
		Plugins []struct {
			ID                 string
			Installed, Enabled bool
		}
	}
	err = c.query(ctx, "plugins.list", params{}, &list)
	for _, plugin := range list.Plugins {
		if plugin.Installed && plugin.Enabled {
			ids = append(ids, plugin.ID)
		}
	}
	return ids, err
}

// ReloadsPlugins reports whether the gateway can load a plugin again without a restart.
func (c *Client) ReloadsPlugins() bool { return c.offers("plugins.reload") }
