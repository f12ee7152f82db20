package probes

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/clawsup/clawsup/internal/record"
)

// procfs reads Linux's scheduling of processes from /proc and /sys, for one sample.
type procfs struct {
	root           fs.FS
	idleIO         func(pid int) bool
	efficiencyCPUs []int // none where all cores are alike
	cgroups        cgroups
}

func newProcfs(root fs.FS, idleIO func(pid int) bool, t *Throttling) *procfs {
	p := &procfs{root: root, idleIO: idleIO, efficiencyCPUs: efficiencyCores(root)}
	p.cgroups = cgroups{root: root, before: t.quotas, now: map[string]quotaUse{}, found: map[string][]record.Throttle{}}
	t.quotas = p.cgroups.now
	return p
}

// readText returns a file's trimmed contents, or nothing if it cannot be read.
func readText(root fs.FS, name ...string) string {
	data, _ := fs.ReadFile(root, path.Join(name...))
	return strings.TrimSpace(string(data))
}

// fieldValue returns what follows key on the line of text that starts with it.
func fieldValue(text, key string) string {
	_, rest, _ := strings.Cut("\n"+text, "\n"+key)
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

// read describes the main thread of pid.
func (p *procfs) read(pid int) scheduling {
	dir := "proc/" + strconv.Itoa(pid)
	stat := readText(p.root, dir, "stat")
	// The name may hold spaces and brackets, so fields are counted from the last bracket.
	open, end := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	fields := strings.Fields(stat[end+1:])
	const parent, nice, policy, schedIdle = 1, 16, 38, "5"
	if open < 0 || end < open || len(fields) <= policy {
		return scheduling{}
	}
	s := scheduling{name: stat[open+1 : end]}
	s.parent, _ = strconv.Atoi(fields[parent])
	if n, _ := strconv.Atoi(fields[nice]); n > 0 {
		s.throttles = append(s.throttles, niceThrottle(fields[nice]))
	}
	if fields[policy] == schedIdle {
		s.throttles = append(s.throttles, record.Throttle{Reason: record.ThrottleIdleCPU, Evidence: "the idle CPU class"})
	}
	if p.idleIO(pid) {
		s.throttles = append(s.throttles, record.Throttle{Reason: record.ThrottleIdleIO, Evidence: "the idle I/O class"})
	}
	if len(p.efficiencyCPUs) > 0 {
		list := fieldValue(readText(p.root, dir, "status"), "Cpus_allowed_list:")
		isFast := func(cpu int) bool { return !slices.Contains(p.efficiencyCPUs, cpu) }
		if cpus := cpuList(list); len(cpus) > 0 && !slices.ContainsFunc(cpus, isFast) {
			evidence := "efficiency cores only (CPUs " + list + ")"
			s.throttles = append(s.throttles, record.Throttle{Reason: record.ThrottleCores, Value: list, Evidence: evidence})
		}
	}
	member := parseMembership(readText(p.root, dir, "cgroup"), "cpu")
	s.service = member.service
	s.throttles = append(s.throttles, p.cgroups.throttles(member)...)
	return s
}

// efficiencyCores lists Intel's E-cores, or else the cores that are much weaker than the best.
func efficiencyCores(root fs.FS) []int {
	if atoms := cpuList(readText(root, "sys/devices/cpu_atom/cpus")); len(atoms) > 0 {
		if readText(root, "sys/devices/cpu_core/cpus") == "" {
			return nil // there is nothing faster to run on
		}
		return atoms
	}
	const dir = "sys/devices/system/cpu"
	cpus := cpuList(readText(root, dir, "online"))
	capacity, best := map[int]int{}, 0
	for _, cpu := range cpus {
		capacity[cpu], _ = strconv.Atoi(readText(root, dir, "cpu"+strconv.Itoa(cpu), "cpu_capacity"))
		best = max(best, capacity[cpu])
	}
	// Favoured cores of one design differ by a few percent.
	return slices.DeleteFunc(cpus, func(cpu int) bool { return capacity[cpu] == 0 || capacity[cpu]*4 >= best*3 })
}

// cpuList reads the kernel's notation, such as "0-3,8".
func cpuList(list string) []int {
	var cpus []int
	for span := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, err := strconv.Atoi(from)
		last, _ := strconv.Atoi(to)
		for cpu := first; err == nil && cpu <= last; cpu++ {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}
