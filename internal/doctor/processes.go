package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/probes"
)

// tree is the processes of the gateway, or of a job.
type tree struct {
	job   string // empty for the gateway
	nodes []ancestry.Node
}

// watched returns the gateway's tree, if it has a pid, and that of each job.
// A running job holds a lock, so the holders name them all.
func watched(table *ancestry.Table, gateway int, holders []ancestry.Holder) (trees []tree, pids []int) {
	if nodes := table.Tree(gateway); len(nodes) > 0 {
		trees = append(trees, tree{nodes: nodes})
	}
	for _, h := range slices.Backward(holders) { // oldest first, so that an outer lock comes before an inner one
		if nodes := table.Tree(h.Process.PID); len(nodes) > 0 && nodes[0].Process.Is(h.Process) {
			name := cmp.Or(h.Purpose, h.Lock)
			_, _ = fmt.Sscanf(h.Purpose, "job %q", &name) // any other holder goes by its purpose
			trees = append(trees, tree{name, nodes})
		}
	}
	for _, t := range trees {
		for _, node := range t.nodes {
			pids = append(pids, node.Process.PID)
		}
	}
	return trees, pids
}

// throttledIn samples the gateway, which may be 0, the running jobs, and their descendants.
func throttledIn(ctx context.Context, probe *probes.Throttling, table *ancestry.Table, gateway int, holders []ancestry.Holder) []record.Throttled {
	trees, pids := watched(table, gateway, holders)
	return group(trees, probe.Sample(ctx, pids))
}

// group gathers, in each tree, the processes that have one throttle from one source.
func group(trees []tree, throttles map[int][]record.Throttle) []record.Throttled {
	var groups []record.Throttled
	for _, tree := range trees {
		first := len(groups)
		for _, node := range tree.nodes {
			for _, t := range throttles[node.Process.PID] {
				i := first + slices.IndexFunc(groups[first:], func(g record.Throttled) bool { return g.Reason == t.Reason && g.Source == t.Source })
				if i < first {
					chosen := t.Reason == record.ThrottleNice || t.Reason == record.ThrottleIdleCPU || t.Reason == record.ThrottleIdleIO
					// What the gateway's own process is free of, a helper was given on purpose.
					harmful := tree.job == "" && node.Depth == 0 || tree.job != "" && !chosen
					i, groups = len(groups), append(groups, record.Throttled{Job: tree.job, Throttle: t, Harmful: harmful})
				}
				groups[i].PIDs = append(groups[i].PIDs, node.Process.PID)
			}
		}
	}
	return groups
}

// explainThrottle says what t means, and how to lift it.
func explainThrottle(t record.Throttled) (message, fix string) {
	who := fmt.Sprintf("Pid %d runs", t.PIDs[0])
	if len(t.PIDs) > 1 {
		who = fmt.Sprintf("Pid %d and %d more run", t.PIDs[0], len(t.PIDs)-1)
	}
	message = fmt.Sprintf("%s under %s, which comes from %s.", who, t.Evidence, t.Source)
	cause := map[record.ThrottleReason]string{
		record.ThrottleBackground: "ProcessType Background or `taskpolicy -b`",
		record.ThrottleNice:       "Nice or `nice`",
		record.ThrottleIdleCPU:    "CPUSchedulingPolicy=idle, CPUWeight=idle or `chrt -i`",
		record.ThrottleIdleIO:     "IOSchedulingClass=idle or `ionice -c3`",
		record.ThrottleCores:      "CPUAffinity, AllowedCPUs or `taskset`",
		record.ThrottleQuota:      "CPUQuota, or the container's CPU limit,",
	}[t.Reason]
	fix = fmt.Sprintf("Take %s off that source. A process keeps what it started with, so then", cause)
	if t.Reason == record.ThrottleQuota {
		fix = fmt.Sprintf("Raise %s on that cgroup. If it was set in a file, then", cause)
	}
	if t.Job == "" && t.Harmful {
		return message, fix + ":\nclawsup restart --task \"lift the throttle\""
	}
	return message, fix + " start it again."
}
