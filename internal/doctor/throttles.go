package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/doctor/finding"
	"github.com/clawsup/clawsup/internal/record"
)

// processTree is the processes of the gateway, or of a job.
type processTree struct {
	job   string // empty for the gateway
	nodes []ancestry.Node
}

// processTrees returns the gateway's tree, if it has a pid, and that of each job.
// A running job holds a lock, so the holders name them all.
func processTrees(table *ancestry.Table, gateway int, holders []ancestry.Holder) (trees []processTree, pids []int) {
	if nodes := table.Tree(gateway); len(nodes) > 0 {
		trees = append(trees, processTree{nodes: nodes})
	}
	for _, h := range slices.Backward(holders) { // oldest first, so that an outer lock comes before an inner one
		if nodes := table.Tree(h.Process.PID); len(nodes) > 0 && nodes[0].Process.Is(h.Process) {
			name := cmp.Or(h.Purpose, h.Lock)
			_, _ = fmt.Sscanf(h.Purpose, "job %q", &name) // any other holder goes by its purpose
			trees = append(trees, processTree{name, nodes})
		}
	}
	for _, t := range trees {
		for _, node := range t.nodes {
			pids = append(pids, node.Process.PID)
		}
	}
	return trees, pids
}

// groupThrottles gathers, in each tree, the processes that have one throttle from one source.
func groupThrottles(trees []processTree, throttles map[int][]record.Throttle) []record.Throttled {
	var groups []record.Throttled
	for _, tree := range trees {
		first := len(groups)
		for _, node := range tree.nodes {
			for _, t := range throttles[node.Process.PID] {
				sameCause := func(g record.Throttled) bool { return g.Reason == t.Reason && g.Source == t.Source }
				i := first + slices.IndexFunc(groups[first:], sameCause)
				if i < first {
					chosen := t.Reason == record.ThrottleNice || t.Reason == record.ThrottleIdleCPU || t.Reason == record.ThrottleIdleIO
					// A throttle that only a helper of the gateway has was put there on purpose, as was a job's low priority.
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

// HarmfulThrottles returns, for the gateway and for each job, the throttles in m that
// deserve an incident. The text has no counts, so it stays the same while the throttle lasts.
func HarmfulThrottles(m record.Machine, accepted config.Doctor) map[string]string {
	harm := map[string]string{}
	for _, t := range m.Throttled {
		if subject := cmp.Or(t.Job, "gateway"); t.Harmful && !accepted.Silenced(finding.ForThrottle(t.Reason), subject) {
			limit := strings.TrimSpace(string(t.Reason) + " " + t.Value)
			harm[subject] = strings.TrimSpace(fmt.Sprintf("%s It is slowed by %s, which comes from %s.", harm[subject], limit, t.Source))
		}
	}
	return harm
}
