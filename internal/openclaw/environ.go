package openclaw

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/joho/godotenv"
)

// environ is a list of KEY=value in which the last entry for a key wins.
type environ []string

func (e environ) get(key string) string {
	for _, entry := range slices.Backward(e) {
		if value, ok := strings.CutPrefix(entry, key+"="); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// withDefaults returns e with defaults for the variables that it lacks.
func (e environ) withDefaults(defaults map[string]string) environ {
	e = slices.Clone(e)
	for _, key := range slices.Sorted(maps.Keys(defaults)) {
		if e.get(key) == "" {
			e = append(e, key+"="+defaults[key])
		}
	}
	return e
}

// home is the folder that "~" means to OpenClaw.
func (e environ) home() string {
	return expandHome(cmp.Or(e.get("OPENCLAW_HOME"), "~"), e.get("HOME"))
}

func expandHome(path, home string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return home + path[1:]
	}
	return path
}

// lookPath finds a program on e's PATH, which need not be ours. It returns "" when there is none.
func (e environ) lookPath(name string) string {
	for _, dir := range filepath.SplitList(e.get("PATH")) {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err == nil && filepath.IsAbs(path) && !info.IsDir() && info.Mode()&0o111 != 0 {
			return path
		}
	}
	return ""
}

// readDotenv reads a .env file. Like OpenClaw it skips the lines that it
// cannot parse; complete is false when it had to, or could not read the file.
func readDotenv(path string) (vars map[string]string, complete bool) {
	data, err := readFile(path)
	if err != nil {
		return nil, os.IsNotExist(err)
	}
	// OpenClaw expands no variables here, so hide each "$" from a parser that does.
	text := strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "$", "\x00")
	if vars, err = godotenv.Unmarshal(text); err != nil {
		vars = map[string]string{}
		for line := range strings.Lines(text) {
			if one, err := godotenv.Unmarshal(line); err == nil {
				maps.Copy(vars, one)
			}
		}
	}
	for key, value := range vars {
		vars[key] = strings.ReplaceAll(value, "\x00", "$")
	}
	return vars, err == nil
}
