package incident

import (
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// The problems of the machine that the gateway and the jobs run on.
var (
	Throttled = Problem{
		Code:     "throttled",
		Severity: record.SeverityWarning,
		Title:    "a process is being throttled",
		After:    5 * time.Minute,
		Fix:      "Run `clawsup doctor`.",
	}
	MemoryGrowing = Problem{
		Code:     "memory_growing",
		Severity: record.SeverityWarning,
		Title:    "the gateway's memory keeps growing",
		Fix:      "Update OpenClaw and its plugins. Until then, run `clawsup restart --task \"free memory\"` at a quiet time.",
	}
)

func machineProblems() []Problem { return []Problem{Throttled, MemoryGrowing} }
