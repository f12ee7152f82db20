package probes

import (
	"context"
	"fmt"
	"slices"

	"github.com/clawsup/clawsup/internal/record"
)

// Throttling finds out what slows processes down. Its zero value is ready. A
// CPU quota is judged on the time since the previous Sample, and at first on
// the cgroup's whole life. It is not safe for concurrent use.
type Throttling struct {
	quotas map[string]quotaUse // by cgroup, at the previous Sample
}

// Sample returns the throttles in force on each of pids that has any. What
// cannot be read counts as not throttled.
func (t *Throttling) Sample(ctx context.Context, pids []int) map[int][]record.Throttle {
	if len(pids) == 0 {
		return nil
	}
	return traceThrottles(pids, t.reader(ctx, pids))
}

// scheduling is how the kernel treats one process.
type scheduling struct {
	parent int
	name   string
	// service names what the process runs in, if a service manager may have started it.
	service string
	// throttles have no Source yet when they are of a kind that children inherit.
	throttles []record.Throttle
}

func (s scheduling) has(reason record.ThrottleReason) bool {
	return slices.ContainsFunc(s.throttles, func(t record.Throttle) bool { return t.Reason == reason })
}

// traceThrottles reads each process, and traces its inherited throttles to their source.
func traceThrottles(pids []int, read func(pid int) scheduling) map[int][]record.Throttle {
	seen := map[int]scheduling{}
	get := func(pid int) scheduling {
		if _, ok := seen[pid]; !ok {
			seen[pid] = read(pid)
		}
		return seen[pid]
	}
	found := map[int][]record.Throttle{}
	for _, pid := range pids {
		for _, t := range get(pid).throttles {
			if t.Source == "" {
				t.Source = throttleSource(pid, t.Reason, get)
			}
			found[pid] = append(found[pid], t)
		}
	}
	return found
}

// throttleSource names the oldest ancestor of pid in an unbroken line that has the throttle.
func throttleSource(pid int, reason record.ThrottleReason, get func(int) scheduling) string {
	for range 1000 { // a pid reused while we read could close a loop
		parent := get(pid).parent
		if parent == 0 || !get(parent).has(reason) {
			break
		}
		pid = parent
	}
	s := get(pid)
	if s.service != "" && s.service != get(s.parent).service {
		return fmt.Sprintf("%s, pid %d (%s)", s.service, pid, s.name)
	}
	return fmt.Sprintf("pid %d (%s)", pid, s.name)
}

func niceThrottle(nice string) record.Throttle {
	return record.Throttle{Reason: record.ThrottleNice, Value: nice, Evidence: "nice " + nice}
}
