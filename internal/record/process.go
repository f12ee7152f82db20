package record

// Process identifies one process for its whole life. The zero value is no process.
type Process struct {
	PID    int    `json:"pid"`
	BootID string `json:"boot_id,omitempty"`
	// StartTicks is the kernel's own start stamp, which a clock step cannot move.
	StartTicks uint64 `json:"start_ticks,omitempty"`
}

// Is reports whether p and q are the same process. Pids are reused, so the
// boot and the start time must match as well.
func (p Process) Is(q Process) bool {
	return p.PID != 0 && p == q
}
