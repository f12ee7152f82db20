package openclaw

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"github.com/clawsup/clawsup/internal/unitfile"
)

// environ is a list of KEY=value in which the last entry for a key wins.
type environ []string

func (e environ) get(key string) string { return strings.TrimSpace(unitfile.Getenv(e, key)) }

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

func expandHome(path, home string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return home + path[1:]
	}
	return path
}

// lookPath finds a program on e's PATH, which need not be ours. It returns "" when there is none.
func (e environ) lookPath(name string) string {
	return unitfile.Manager{}.LookPath(name, e.get("PATH"))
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
