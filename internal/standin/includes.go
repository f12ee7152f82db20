package standin

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/joho/godotenv"
	"github.com/titanous/json5"
)

const maxIncludeDepth = 10

// withIncludes returns value with each {"$include": "FILE"} replaced by that file, and adds to c what it reads and finds wrong.
func (c *config) withIncludes(value any, dir string, depth int) any {
	table, isTable := value.(object)
	if !isTable {
		return value
	}
	merged := object{}
	if name, includes := table["$include"].(string); includes {
		path := filepath.Join(dir, name)
		raw, err := os.ReadFile(path)
		var included object
		if err == nil {
			c.raw, err = append(c.raw, raw...), json5.Unmarshal(raw, &included)
		}
		if err != nil || depth >= maxIncludeDepth {
			c.issues = append(c.issues, issue{"", "Failed to read include file: " + name})
			return merged
		}
		maps.Copy(merged, c.withIncludes(included, filepath.Dir(path), depth+1).(object))
	}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		if key != "$include" {
			merged[key] = c.withIncludes(table[key], dir, depth)
		}
	}
	return merged
}

// loadDotenv adds the variables that are not set yet. Like the real gateway, it does so once for each process.
func loadDotenv(paths ...string) {
	for _, path := range paths {
		_ = godotenv.Load(path) // there need be none
	}
}
