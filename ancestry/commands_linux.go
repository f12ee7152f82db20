package ancestry

import (
	"os"
	"strings"
	"syscall"
)

// Commands returns the command line of each process in t that is this user's.
// Command lines can hold secrets.
func (t *Table) Commands() (map[int][]string, error) {
	commands := map[int][]string{}
	uid := os.Getuid()
	for pid := range t.entries {
		var dir syscall.Stat_t
		if syscall.Stat(procPath(pid, ""), &dir) != nil || int(dir.Uid) != uid {
			continue
		}
		if line, _ := os.ReadFile(procPath(pid, "cmdline")); len(line) > 0 {
			commands[pid] = strings.Split(strings.TrimRight(string(line), "\x00"), "\x00")
		}
	}
	return commands, nil
}
