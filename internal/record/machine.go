package record

import "time"

// Severity says how much a problem matters.
type Severity string

// The severities, gravest first.
const (
	SeverityError   Severity = "error"
	SeverityWarning Severity = "warning"
	SeverityInfo    Severity = "info"
)

// Finding is one thing that doctor found.
type Finding struct {
	Code     string   `json:"code"`
	Severity Severity `json:"severity"`
	// Subject is a service file's name, a job, a channel, a lock, or a word such as "gateway".
	Subject string `json:"subject"`
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Key     string `json:"key,omitempty"`
	// Message gives the evidence, and what will come of it.
	Message string `json:"message"`
	// Fix is a sentence, then any lines to paste.
	Fix string `json:"fix"`
}

// ThrottleReason is one way of slowing a process down.
type ThrottleReason string

// The ways in which a process is throttled.
const (
	ThrottleBackground ThrottleReason = "background_policy"
	ThrottleNice       ThrottleReason = "nice"
	ThrottleIdleCPU    ThrottleReason = "idle_cpu"
	ThrottleIdleIO     ThrottleReason = "idle_io"
	ThrottleCores      ThrottleReason = "efficiency_cores"
	ThrottleQuota      ThrottleReason = "cpu_quota"
)

// ThrottleReasons lists every reason, for series that must exist before their first event.
func ThrottleReasons() []ThrottleReason {
	return []ThrottleReason{ThrottleBackground, ThrottleNice, ThrottleIdleCPU, ThrottleIdleIO, ThrottleCores, ThrottleQuota}
}

// Throttle is one limit that is in force on a process.
type Throttle struct {
	Reason ThrottleReason `json:"reason"`
	// Value is the nice value, the list of CPUs, or the quota as a percentage of one CPU.
	Value string `json:"value,omitempty"`
	// Evidence says what was seen, such as "nice 10".
	Evidence string `json:"evidence"`
	// Source names the ancestor, unit or cgroup that it comes from.
	Source string `json:"source"`
}

// Throttled is a throttle, and the processes of one tree that are under it.
type Throttled struct {
	// Job is the job whose tree it is. It is empty for the gateway's.
	Job string `json:"job,omitempty"`
	Throttle
	PIDs []int `json:"pids"`
	// Harmful is false for a priority that a job or a helper of the gateway was given on purpose.
	Harmful bool `json:"harmful"`
}

// Machine is the daemon's latest sample of the processes that it watches.
type Machine struct {
	SampledAt time.Time `json:"sampled_at,omitzero"`
	// GatewayMemory is the resident size of the gateway's own process; 0 when there is none.
	GatewayMemory uint64 `json:"gateway_memory_bytes,omitempty"`
	// GatewayCPU is the CPU time of that process so far. It starts again with each process.
	GatewayCPU float64       `json:"gateway_cpu_seconds,omitempty"`
	Growth     *MemoryGrowth `json:"memory_growth,omitempty"`
	Throttled  []Throttled   `json:"throttled,omitempty"`
}

// ThrottledProcesses counts the watched processes that are throttled for reason.
func (m Machine) ThrottledProcesses(reason ThrottleReason) int {
	pids := map[int]bool{} // a job that the agent started is in the gateway's tree as well
	for _, t := range m.Throttled {
		for _, pid := range t.PIDs {
			if t.Reason == reason {
				pids[pid] = true
			}
		}
	}
	return len(pids)
}

// MemoryGrowth is memory that has risen hour after hour.
type MemoryGrowth struct {
	From  uint64 `json:"from_bytes"`
	To    uint64 `json:"to_bytes"`
	Hours int    `json:"hours"`
}

// ProcessNode is one process in `clawsup tree`, with those that it started.
type ProcessNode struct {
	// Root is "gateway", or what a lock was taken for. Only the top of a tree has it.
	Root           string        `json:"root,omitempty"`
	PID            int           `json:"pid"`
	Command        string        `json:"command"` // with secrets masked
	StartedAt      time.Time     `json:"started_at"`
	CPU            float64       `json:"cpu_seconds"`
	Memory         uint64        `json:"memory_bytes"`
	Throttles      []Throttle    `json:"throttles"`
	LocksHeld      []string      `json:"locks_held"`
	LocksInherited []string      `json:"locks_inherited"`
	Children       []ProcessNode `json:"children"`
}
