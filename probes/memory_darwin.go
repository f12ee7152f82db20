package probes

import "golang.org/x/sys/unix"

// MemoryLimits returns the machine's memory, which is the only bound on a Mac. It is left out if it cannot be read.
func MemoryLimits(int) []MemoryLimit {
	total, err := unix.SysctlUint64("hw.memsize")
	if err != nil {
		return nil
	}
	// macOS keeps few pages free however idle it is. This percentage, which `memory_pressure` prints, counts all that it can reclaim.
	available, err := unix.SysctlUint32("kern.memorystatus_level")
	if err != nil {
		return nil
	}
	return []MemoryLimit{{Bytes: total, Free: total / 100 * uint64(available)}}
}
