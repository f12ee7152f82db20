package ancestry

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// members are the processes of a family that are known to be alive. Remembering
// them matters on macOS, where a member leaves the tree when its parent ends.
type members struct {
	// isRoot says whether a process, and so all below it, belongs to the family.
	isRoot   func(pid int) bool
	excluded []int
	// known has each member, with whether it has had SIGTERM.
	known map[record.Process]bool
}

func newMembers(isRoot func(pid int) bool, excluded ...int) *members {
	return &members{isRoot: isRoot, excluded: append(excluded, os.Getpid()), known: map[record.Process]bool{}}
}

// refresh drops the members that have ended, and adds new ones.
func (m *members) refresh() error {
	table, err := Snapshot()
	if err != nil {
		return err
	}
	for p := range m.known {
		if !table.entries[p.PID].Is(p) {
			delete(m.known, p)
		}
	}
	for pid, e := range table.entries {
		if _, known := m.known[e.Process]; !known && !m.isRoot(pid) {
			continue
		}
		for _, n := range table.Tree(pid) {
			if _, known := m.known[n.Process]; !known && !slices.Contains(m.excluded, n.Process.PID) {
				m.known[n.Process] = false
			}
		}
	}
	return nil
}

// signal sends sig to each member that is known.
func (m *members) signal(sig syscall.Signal) {
	for p := range m.known {
		_ = Signal(p, sig)
		m.known[p] = m.known[p] || sig == syscall.SIGTERM
	}
}

// end asks every member to stop, and kills those that are left after grace.
func (m *members) end(grace time.Duration) error {
	const killTime = 5 * time.Second
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if err := m.refresh(); err != nil || len(m.known) == 0 {
			return err
		}
		waited := time.Since(began)
		if waited > grace+killTime {
			return fmt.Errorf("%d of its processes could not be ended", len(m.known))
		}
		for p, terminated := range m.known {
			if waited >= grace {
				_ = Signal(p, syscall.SIGKILL)
			} else if !terminated {
				_ = Signal(p, syscall.SIGTERM)
				_ = Signal(p, syscall.SIGCONT)
				m.known[p] = true
			}
		}
	}
}

func inGroup(pid, group int) bool {
	own, err := syscall.Getpgid(pid)
	return err == nil && group != 0 && own == group
}
