package ancestry

import (
	"os"
	"slices"

	"github.com/shirou/gopsutil/v3/process"
	"golang.org/x/sys/unix"
)

// adoptOrphans makes this process the parent of any descendant whose own parent ends.
// Where a sandbox forbids that, the process group still finds most of them.
func adoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// reapOrphans collects the children that have ended, except those that someone else waits for.
func reapOrphans(awaited ...int) {
	pids, _ := process.Pids()
	for _, pid := range pids {
		if e, err := lookup(int(pid)); err == nil && e.zombie && e.parent == os.Getpid() && !slices.Contains(awaited, e.PID) {
			_, _ = unix.Wait4(e.PID, nil, unix.WNOHANG, nil)
		}
	}
}
