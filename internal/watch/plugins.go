package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// checkPlugins keeps one incident for each plugin that has failed, until it loads or is no longer wanted.
// failedReloads are those that /readyz names.
func (m *Monitor) checkPlugins(ctx context.Context, p poll, failedReloads []string) error {
	if p.summaryErr != nil {
		return nil //nolint:nilerr // nothing is known of them, and the poll has the error
	}
	plugins := slices.Clone(p.summary.Plugins)
	for _, id := range failedReloads { // of two faults for one plugin, the first counts
		plugins = append(plugins, record.PluginState{ID: id, Error: "it did not come back from a reload"})
	}
	failed, err := m.subjectsWith(ctx, incident.PluginFailed)
	unlisted := slices.DeleteFunc(failed, func(id string) bool {
		return slices.ContainsFunc(plugins, func(plugin record.PluginState) bool { return plugin.ID == id })
	})
	if len(unlisted) > 0 {
		unlisted, err = stillWanted(ctx, p, unlisted)
	}
	faults := pluginFaults(plugins, p.client.ReloadsPlugins())
	if len(faults) > 0 {
		note := m.editNote(ctx, p.gateway)
		for i := range faults {
			faults[i].Report.Detail += note
		}
	}
	m.syncUnlessPaused(ctx, incident.Snapshot{
		Code: incident.PluginFailed.Code, Faults: faults,
		Keep: func(key incident.Key) bool { return err != nil || slices.Contains(unlisted, key.Subject) },
	})
	return err
}

// stillWanted returns those of the plugins that have been neither removed nor disabled. The gateway
// loads some only when it needs them, so one that a new process has not tried yet is not mended.
func stillWanted(ctx context.Context, p poll, ids []string) ([]string, error) {
	enabled, err := p.client.EnabledPlugins(ctx)
	if !errors.Is(err, errors.ErrUnsupported) {
		return slices.DeleteFunc(ids, func(id string) bool { return !slices.Contains(enabled, id) }), err
	}
	if len(p.summary.Plugins) > 0 {
		return nil, nil
	}
	roster, err := p.gateway.Install.Roster()
	return slices.DeleteFunc(ids, func(id string) bool {
		plugin := record.Capability{Kind: record.CapabilityPlugin, ID: id}
		return roster.TurnsOff(plugin) || roster.Keys(plugin) == nil
	}), err
}

// changingNumber matches what differs between two tries that fail for one cause, such as a time, a pid or a port.
var changingNumber = pattern.New(`\d[\d:.T-]{3,}`)

func pluginFaults(plugins []record.PluginState, reloads bool) (faults []incident.Fault) {
	for _, plugin := range plugins {
		if plugin.Error == "" {
			continue
		}
		id, load := prose.ShellQuote(plugin.ID), `clawsup restart --task "load a plugin"`
		if reloads {
			load = "openclaw plugins reload " + id
		}
		cause, trace, _ := strings.Cut(strings.TrimSpace(plugin.Error), "\n")
		faults = append(faults, incident.Fault{Problem: incident.PluginFailed, Report: incident.Report{
			Subject: plugin.ID, State: changingNumber().ReplaceAllString(cause, "N"), Evidence: trace,
			Detail: fmt.Sprintf("The agent runs without the plugin %s: %s", plugin.ID, cause),
			Action: "does not restart the gateway for this",
			Fix:    fmt.Sprintf("Fix or update the plugin, then run `%s`. To do without it, run `openclaw plugins disable %s`.", load, id),
		}})
	}
	return faults
}
