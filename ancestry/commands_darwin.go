package ancestry

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// Commands returns the command line of each process in t that is this user's,
// split at spaces. Command lines can hold secrets.
func (t *Table) Commands() (map[int][]string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	output, err := exec.CommandContext(ctx, "/bin/ps", "-xww", "-o", "pid=,command=").Output()
	if err != nil {
		return nil, fmt.Errorf("cannot list command lines: %w", err)
	}
	commands := map[int][]string{}
	for line := range strings.Lines(string(output)) {
		if words := strings.Fields(line); len(words) > 1 {
			if pid, _ := strconv.Atoi(words[0]); t.entries[pid].PID != 0 {
				commands[pid] = words[1:]
			}
		}
	}
	return commands, nil
}
