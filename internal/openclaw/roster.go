package openclaw

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/regular"
)

// Roster is what the gateway's config says of its channels, plugins and agents.
type Roster struct {
	// EditedAt is when the config file, or one that it includes, was last written.
	EditedAt time.Time

	config tree
	// byPath has the ids of the plugins under plugins.load.paths.
	byPath []string
}

// Roster reads the config file as it is now.
func (i Install) Roster() (Roster, error) {
	data, err := readFile(i.ConfigFile)
	if err != nil {
		return Roster{}, fmt.Errorf("cannot read the gateway's config: %w", err)
	}
	i = i.WithMain(data)
	r := Roster{EditedAt: regular.StampOf(i.ConfigFile).Modified, config: i.local.config}
	for _, file := range i.local.includes {
		if at := regular.StampOf(file.path).Modified; at.After(r.EditedAt) {
			r.EditedAt = at
		}
	}
	for _, path := range r.config.at("plugins", "load", "paths").list() {
		r.byPath = append(r.byPath, pluginIDAt(i.local.path(path.text())))
	}
	return r, i.ConfigErr
}

// pluginIDAt reads the manifest of a plugin's folder or script. It returns nothing when there is none.
func pluginIDAt(path string) string {
	for _, dir := range []string{path, filepath.Dir(path)} {
		if data, err := readFile(filepath.Join(dir, "openclaw.plugin.json")); err == nil {
			manifest, _ := parseTree(data) // the zero tree when it fails
			return manifest.at("id").text()
		}
	}
	return ""
}

// Keys returns the keys that name a capability. A channel is also named by those of its plugin.
func (r Roster) Keys(c record.Capability) (keys []string) {
	add := func(named bool, key string) {
		if named {
			keys = append(keys, key)
		}
	}
	if c.Kind == record.CapabilityAgent {
		agents := r.config.at("agents")
		listed := slices.ContainsFunc(agents.at("list").list(), func(entry tree) bool { return entry.at("id").names(c.ID) })
		entered := slices.ContainsFunc(agents.at("entries").keys(), func(id string) bool { return strings.EqualFold(id, c.ID) })
		// One key stands for both layouts, since an update moves the agents from the list to the entries.
		add(listed || entered, "agents")
		return keys
	}
	plugins := r.config.at("plugins")
	add(c.Kind == record.CapabilityChannel && r.config.at("channels", c.ID).value != nil, "channels")
	add(plugins.at("entries", c.ID).value != nil, "plugins.entries")
	add(plugins.at("allow").lists(c.ID), "plugins.allow")
	add(slices.Contains(r.byPath, c.ID), "plugins.load.paths")
	add(r.fillsSlot(c.ID), "plugins.slots")
	return keys
}

// TurnsOff reports whether the config forbids a capability to run.
func (r Roster) TurnsOff(c record.Capability) bool {
	plugins := r.config.at("plugins")
	disabled := plugins.at("enabled").is(false) || plugins.at("entries", c.ID, "enabled").is(false) || plugins.at("deny").lists(c.ID)
	switch allow := plugins.at("allow"); c.Kind {
	case record.CapabilityChannel: // a channel that is configured needs no place in plugins.allow
		return disabled || r.config.at("channels", c.ID, "enabled").is(false)
	case record.CapabilityPlugin:
		return disabled || len(allow.list()) > 0 && !allow.lists(c.ID) && !r.fillsSlot(c.ID)
	default:
		return false
	}
}

func (r Roster) fillsSlot(plugin string) bool {
	slots := r.config.at("plugins", "slots")
	return slices.ContainsFunc(slots.keys(), func(slot string) bool { return slots.at(slot).names(plugin) })
}

func (t tree) names(id string) bool { return strings.EqualFold(t.text(), id) }

func (t tree) lists(id string) bool {
	return slices.ContainsFunc(t.list(), func(item tree) bool { return item.names(id) })
}
