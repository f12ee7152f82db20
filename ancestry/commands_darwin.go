package ancestry

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/subprocess"
)

// Commands returns the command line of each process in t that is this user's,
// split at spaces. Command lines can hold secrets.
func (t *Table) Commands() (map[int][]string, error) {
	ps := subprocess.Command{Argv: []string{"/bin/ps", "-xww", "-o", "pid=,command="}, Timeout: 10 * time.Second}
	output, err := ps.Run(context.Background())
	if err != nil {
		return nil, fmt.Errorf("cannot list command lines: %w", err)
	}
	commands := map[int][]string{}
	for line := range strings.Lines(output.Stdout) {
		if words := strings.Fields(line); len(words) > 1 {
			if pid, _ := strconv.Atoi(words[0]); t.entries[pid].PID != 0 {
				commands[pid] = words[1:]
			}
		}
	}
	return commands, nil
}
