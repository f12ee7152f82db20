package ancestry

import "errors"

var (
	// ErrNoListener means that nothing listens on the port.
	ErrNoListener = errors.New("nothing listens on the port")
	// ErrHidden means that something listens on the port, but we may not see what.
	ErrHidden = errors.New("the port belongs to a process that this user may not inspect")
)

// oldest returns the first started of these processes. Children inherit a
// listening socket, and it is the one that opened it that owns the port.
func oldest(pids []int) (entry, bool) {
	var first entry
	for _, pid := range pids {
		e, err := lookup(pid)
		if err != nil || e.zombie {
			continue
		}
		if first.PID == 0 || e.StartTicks < first.StartTicks || e.PID == first.parent {
			first = e
		}
	}
	return first, first.PID != 0
}
