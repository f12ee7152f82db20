package probes

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/clawsup/clawsup/internal/record"
)

// A quota counts as a throttle when it has cut short at least this many of the periods in
// which the cgroup ran, and this share of them.
const (
	minThrottledPeriods = 3
	minThrottledPercent = 10
)

// membership says which cgroups one process is in.
type membership struct {
	mount   string // of the hierarchy that has the controller asked for
	group   string // within it
	service string // the systemd service, if any
}

// parseMembership reads /proc/PID/cgroup. A version 1 line wins over the unified one.
func parseMembership(text, controller string) membership {
	var m membership
	for line := range strings.Lines(text) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		if slices.Contains(strings.Split(controllers, ","), controller) || controllers == "" && m.group == "" {
			m.mount, m.group = path.Join("sys/fs/cgroup", controllers), group
		}
		// With both versions mounted, systemd may keep track in either.
		if unit := path.Base(group); (controllers == "name=systemd" || controllers == "") && strings.HasSuffix(unit, ".service") {
			m.service = unit
		}
	}
	return m
}

// lineage lists the process's cgroup, and then each of its ancestors.
func (m membership) lineage() (groups []string) {
	for group := m.group; path.IsAbs(group) && !slices.Contains(groups, group); group = path.Dir(group) {
		groups = append(groups, group)
	}
	return groups
}

// quotaUse is a cgroup's count of periods in which it ran, and in which it was stopped early.
type quotaUse struct{ periods, throttled int }

// cgroups reads each cgroup once for one sample.
type cgroups struct {
	root        fs.FS
	before, now map[string]quotaUse
	found       map[string][]record.Throttle
}

// throttles looks at every level, because a parent's quota does not show in its child's files.
func (c cgroups) throttles(m membership) []record.Throttle {
	var all []record.Throttle
	for _, group := range m.lineage() {
		dir := path.Join(m.mount, group)
		if _, ok := c.found[dir]; !ok {
			c.found[dir] = c.limits(dir, "cgroup "+group)
		}
		all = append(all, c.found[dir]...)
	}
	return all
}

func (c cgroups) limits(dir, source string) []record.Throttle {
	var found []record.Throttle
	if readText(c.root, dir, "cpu.idle") == "1" {
		found = append(found, record.Throttle{Reason: record.ThrottleIdleCPU, Evidence: "an idle CPU weight", Source: source})
	}
	limit := readText(c.root, dir, "cpu.max")
	if limit == "" {
		limit = readText(c.root, dir, "cpu.cfs_quota_us") + " " + readText(c.root, dir, "cpu.cfs_period_us")
	}
	var quota, period int
	if _, err := fmt.Sscan(limit, &quota, &period); err != nil || quota <= 0 || period <= 0 {
		return found
	}
	stat := readText(c.root, dir, "cpu.stat")
	var use quotaUse
	use.periods, _ = strconv.Atoi(fieldValue(stat, "nr_periods "))
	use.throttled, _ = strconv.Atoi(fieldValue(stat, "nr_throttled "))
	c.now[dir] = use
	if before := c.before[dir]; before.periods <= use.periods { // else the cgroup was made anew
		use = quotaUse{use.periods - before.periods, use.throttled - before.throttled}
	}
	if use.throttled < minThrottledPeriods || use.throttled*100 < use.periods*minThrottledPercent {
		return found
	}
	percent := fmt.Sprintf("%d%%", max(1, quota*100/period))
	return append(found, record.Throttle{
		Reason: record.ThrottleQuota, Value: percent, Source: source,
		Evidence: fmt.Sprintf("a CPU quota of %s that cut short %d of %d periods", percent, use.throttled, use.periods),
	})
}
