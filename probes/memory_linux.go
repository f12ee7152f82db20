package probes

import "os"

// MemoryLimits returns the bounds on the memory of pid. One that cannot be read is left out.
func MemoryLimits(pid int) []MemoryLimit { return linuxMemoryLimits(os.DirFS("/"), pid) }
