package openclaw

import (
	"maps"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"github.com/clawsup/clawsup/internal/pattern"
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

// serviceVariable matches what tells OpenClaw that it runs as its service, or inside it.
var serviceVariable = pattern.New(`^(?:OPENCLAW_(?:SERVICE_\w+|SUPERVISOR_MODE|NO_RESPAWN|SYSTEMD_UNIT|LAUNCHD_LABEL|WINDOWS_TASK_\w+|` +
	`GATEWAY_SERVICE_PID|SHELL)|INVOCATION_ID|SYSTEMD_EXEC_PID|JOURNAL_STREAM|NOTIFY_SOCKET|WATCHDOG_\w+|LISTEN_\w+|` +
	`LAUNCH_JOB_\w+|XPC_SERVICE_NAME)=`)

// outsideService returns e without the service manager's variables.
func (e environ) outsideService() environ {
	return slices.DeleteFunc(slices.Clone(e), serviceVariable().MatchString)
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

// parseDotenv reads a .env file. Like OpenClaw it skips the lines that it cannot parse; complete is false when it had to.
func parseDotenv(data []byte) (vars map[string]string, complete bool) {
	// OpenClaw expands no variables here, so hide each "$" from a parser that does.
	text := strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "$", "\x00")
	vars, err := godotenv.Unmarshal(text)
	if err != nil {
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
