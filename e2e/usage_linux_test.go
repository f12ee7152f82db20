package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawsup/clawsup/ancestry"
)

// usage is what one process holds now, and what it has spent.
type usage struct {
	memory, private float64       // resident MiB: all, and that which no file backs
	cpu             time.Duration // with that of the children that have ended
	written         float64       // KiB sent to the disk
	descriptors     int
	nodes           int // Node processes seen below it
}

func usageOf(t testing.TB, pid int) (u usage) {
	t.Helper()
	number := func(file, key string) float64 {
		text := readFile(t, fmt.Sprintf("/proc/%d/%s", pid, file))
		n, err := strconv.ParseFloat(regexp.MustCompile(`(?m)^` + key + `:\s*(\d+)`).FindStringSubmatch(text)[1], 64)
		must(t, err)
		return n / 1024
	}
	u.memory, u.private, u.written = number("smaps_rollup", "Rss"), number("smaps_rollup", "Anonymous"), number("io", "write_bytes")

	var own unix.Timespec
	must(t, unix.ClockGettime(int32(^pid<<3|2), &own)) // the process's CPU clock, as clock_getcpuclockid names it
	u.cpu = time.Duration(own.Nano())
	stat := readFile(t, fmt.Sprintf("/proc/%d/stat", pid))
	for _, field := range strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])[13:15] { // cutime and cstime
		ticks, err := strconv.Atoi(field)
		must(t, err)
		u.cpu += time.Duration(ticks) * 10 * time.Millisecond
	}
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	must(t, err)
	u.descriptors = len(open)
	return u
}

// measureIdleMinute watches processes side by side. It returns what each spent in that minute, and holds at its end.
func measureIdleMinute(t testing.TB, pids ...int) []usage {
	t.Helper()
	unix.Sync() // a write to a page that is dirty already would not count
	var before, spent []usage
	for _, pid := range pids {
		before = append(before, usageOf(t, pid))
	}
	nodes := make([][]int, len(pids))
	// Node takes longer to start than the gap between two looks.
	for end := time.Now().Add(time.Minute); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		table, err := ancestry.Snapshot()
		must(t, err)
		for i, pid := range pids {
			for _, below := range table.Tree(pid) {
				program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", below.Process.PID)) // it may have ended
				if strings.HasSuffix(program, "/node") && !slices.Contains(nodes[i], below.Process.PID) {
					nodes[i] = append(nodes[i], below.Process.PID)
				}
			}
		}
	}
	for i, pid := range pids {
		u := usageOf(t, pid)
		u.cpu, u.written, u.nodes = u.cpu-before[i].cpu, u.written-before[i].written, len(nodes[i])
		spent = append(spent, u)
	}
	return spent
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
