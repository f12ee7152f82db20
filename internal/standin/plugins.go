package standin

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/clawsup/clawsup/internal/pattern"
)

var throwStatement = pattern.New(`throw new Error\("(.*?)"\)`)

// loadPlugins returns what each plugin of the config throws, by id, with "" for one that loads.
// A plugin is a folder that is named for its id, and it throws if its index.js has a throw statement.
func loadPlugins(c config) map[string]string {
	thrown := map[string]string{}
	allowed := c.list("plugins.allow")
	for _, path := range c.list("plugins.load.paths") {
		id := filepath.Base(path)
		source, err := os.ReadFile(filepath.Join(path, "index.js"))
		if err != nil || c.get("plugins.entries."+id+".enabled") == false || len(allowed) > 0 && !slices.Contains(allowed, id) {
			continue
		}
		thrown[id] = ""
		if match := throwStatement().FindSubmatch(source); match != nil {
			thrown[id] = "Error: " + string(match[1])
		}
	}
	return thrown
}

// breaksPlugin reports whether an edit brings in a plugin that throws. The gateway takes such a config only at a boot.
func (g *generation) breaksPlugin(next config) bool {
	for id, thrown := range loadPlugins(next) {
		if thrown != "" && g.plugins[id] == "" && g.config.differs(next, "plugins") {
			return true
		}
	}
	return false
}

func (g *generation) pluginHealth() object {
	thrown := maps.Clone(g.plugins)
	if g.account() != nil {
		thrown[channel] = ""
	}
	for _, id := range g.faults().BrokenPlugins {
		thrown[id] = "Error: boom"
	}
	loaded, failed := []string{}, []object{}
	for _, id := range slices.Sorted(maps.Keys(thrown)) {
		if thrown[id] == "" {
			loaded = append(loaded, id)
		} else {
			failed = append(failed, object{"id": id, "origin": "config", "activated": true, "error": thrown[id], "failurePhase": "load"})
		}
	}
	return object{"loaded": loaded, "errors": failed, "unavailable": []object{}}
}
