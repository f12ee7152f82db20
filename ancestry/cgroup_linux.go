package ancestry

import (
	"os"
	"path"
	"strings"

	"github.com/clawsup/clawsup/internal/record"
)

// SameService reports whether pid runs in a systemd service whose main process
// is root. That finds root's descendants even after they have daemonised. It
// is false for sessions, scopes and a container's root, where strangers share
// a cgroup, and whenever it cannot tell.
func SameService(pid int, root record.Process) bool {
	service := serviceOf(root.PID)
	if service == "" || serviceOf(pid) != service {
		return false
	}
	table, err := Snapshot()
	if err != nil {
		return false
	}
	main := table.entries[root.PID]
	if !main.Is(root) {
		return false
	}
	// The main process is the first one in its service. A cron job, say, is not.
	for _, e := range table.entries {
		if (e.StartTicks < root.StartTicks || e.PID == main.parent) && serviceOf(e.PID) == service {
			return false
		}
	}
	return true
}

func serviceOf(pid int) string {
	cgroups, err := os.ReadFile(procPath(pid, "cgroup"))
	if err != nil {
		return ""
	}
	return parseService(string(cgroups))
}

// parseService returns the cgroup in which systemd tracks a process, if that is a service's.
func parseService(cgroups string) string {
	var group string
	for line := range strings.Lines(cgroups) {
		line = strings.TrimSpace(line)
		if _, legacy, ok := strings.Cut(line, ":name=systemd:"); ok {
			group = legacy
			break
		}
		if unified, ok := strings.CutPrefix(line, "0::"); ok {
			group = unified
		}
	}
	if unit := path.Base(group); !strings.HasSuffix(unit, ".service") || strings.HasPrefix(unit, "user@") {
		return ""
	}
	return group
}
