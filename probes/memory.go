package probes

import (
	"fmt"
	"io/fs"
	"slices"
	"strconv"
)

// MemoryLimit is one bound on the memory of a process.
type MemoryLimit struct {
	// Cgroup is the one that has the limit. It is empty for the machine's own memory.
	Cgroup string
	Bytes  uint64
	// Free is what can still be had. It includes the caches that the kernel would give up.
	Free uint64
}

// linuxMemoryLimits reads the machine's memory, and the limits of pid's cgroup and of its ancestors.
func linuxMemoryLimits(root fs.FS, pid int) (limits []MemoryLimit) {
	info := readText(root, "proc/meminfo")
	var total, available uint64
	_, err := fmt.Sscanf(fieldValue(info, "MemTotal:")+" "+fieldValue(info, "MemAvailable:"), "%d kB %d kB", &total, &available)
	if err == nil {
		limits = append(limits, MemoryLimit{Bytes: total << 10, Free: available << 10})
	}
	member := parseMembership(readText(root, "proc", strconv.Itoa(pid), "cgroup"), "memory")
	for _, group := range member.lineage() {
		if limit := cgroupMemoryLimit(root, member.mount, group); limit.Bytes > 0 {
			limits = append(limits, limit)
		}
	}
	return limits
}

// cgroupMemoryLimit reads a cgroup of either version. It is zero for one with no limit.
func cgroupMemoryLimit(root fs.FS, mount, group string) MemoryLimit {
	const unlimited = 1 << 62 // version 1 writes a huge number where version 2 writes "max"
	var bounds []uint64
	for _, file := range []string{"memory.max", "memory.high", "memory.limit_in_bytes"} {
		if n := parseBytes(readText(root, mount, group, file)); n > 0 && n < unlimited {
			bounds = append(bounds, n)
		}
	}
	if bounds == nil {
		return MemoryLimit{}
	}
	used, caches := readText(root, mount, group, "memory.current"), []string{"active_file", "inactive_file", "slab_reclaimable"}
	if used == "" {
		used, caches = readText(root, mount, group, "memory.usage_in_bytes"), []string{"total_active_file", "total_inactive_file"}
	}
	held, stat := parseBytes(used), readText(root, mount, group, "memory.stat")
	for _, cache := range caches {
		held -= min(held, parseBytes(fieldValue(stat, cache+" ")))
	}
	limit := slices.Min(bounds)
	return MemoryLimit{Cgroup: group, Bytes: limit, Free: limit - min(limit, held)}
}

// parseBytes returns 0 for what is not a number.
func parseBytes(text string) uint64 {
	n, _ := strconv.ParseUint(text, 10, 64)
	return n
}
