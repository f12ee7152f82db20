package probes

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

const (
	// backgroundPriority is the level to which macOS holds a background process.
	backgroundPriority = 4
	// recheckDelay is the pause before a low priority is read again: a busy process can dip for a moment.
	recheckDelay = 200 * time.Millisecond
)

// readPS reads macOS's scheduling of processes. list returns the output of
// `ps -axo pid=,ppid=,pri=,nice=,comm=`, or nothing.
func readPS(pids []int, list func() string) func(pid int) scheduling {
	table := parsePS(list())
	if slices.ContainsFunc(pids, func(pid int) bool { return table[pid].has(record.ThrottleBackground) }) {
		time.Sleep(recheckDelay)
		again := parsePS(list())
		for pid, s := range table {
			s.throttles = slices.DeleteFunc(s.throttles, func(t record.Throttle) bool { return !again[pid].has(t.Reason) })
			table[pid] = s
		}
	}
	return func(pid int) scheduling { return table[pid] }
}

func parsePS(output string) map[int]scheduling {
	table := map[int]scheduling{}
	for line := range strings.Lines(output) {
		var pid, priority, nice int
		var s scheduling
		if _, err := fmt.Sscan(line, &pid, &s.parent, &priority, &nice); err != nil {
			continue
		}
		s.name = path.Base(strings.Join(strings.Fields(line)[4:], " "))
		if s.parent == 1 {
			s.service = "the launchd job"
		}
		if priority <= backgroundPriority {
			evidence := fmt.Sprintf("the background policy (priority %d)", priority)
			s.throttles = append(s.throttles, record.Throttle{Reason: record.ThrottleBackground, Evidence: evidence})
		}
		if nice > 0 {
			s.throttles = append(s.throttles, niceThrottle(strconv.Itoa(nice)))
		}
		table[pid] = s
	}
	return table
}
