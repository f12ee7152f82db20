package incident

import "github.com/clawsup/clawsup/internal/record"

// The problems of jobs. The subject is the job's name, or the lock's.
var (
	TaskMissed = Problem{
		Code:     "task_missed",
		Severity: record.SeverityError,
		Title:    "a job did not run",
		Fix:      "Run `clawsup runs` to see the slots, and `clawsup doctor` to see whether the job is installed.",
	}
	RunFailed = Problem{
		Code:     "run_failed",
		Severity: record.SeverityError,
		Title:    "a job failed",
		Fix:      "Run `clawsup runs` to see why.",
	}
	ZeroWork = Problem{
		Code:     "zero_work",
		Severity: record.SeverityError,
		Title:    "a job claimed success, but did no work",
		Fix:      "Run `clawsup runs` to see what was expected of it.",
	}
	OutputMissing = Problem{
		Code:     "output_missing",
		Severity: record.SeverityError,
		Title:    "a job's output is missing",
		Fix:      "Run `clawsup runs` to see where it should be.",
	}
	BoundaryFail = Problem{
		Code:     "boundary_fail",
		Severity: record.SeverityError,
		Title:    "a job's records disagree with what happened",
		Fix:      "Run `clawsup runs`, and compare it with the job's output.",
	}
	JobStalled = Problem{
		Code:     "job_stalled",
		Severity: record.SeverityWarning,
		Title:    "a job has gone too long without doing any work",
		Fix:      "Run `clawsup runs` to see whether it is right to have nothing to do.",
	}
	JobOverrun = Problem{
		Code:     "job_overrun",
		Severity: record.SeverityWarning,
		Title:    "a job is running far longer than usual",
		Fix:      "Run `clawsup logs` with the job's name to see where it is.",
	}
	LockStuck = Problem{
		Code:     "lock_stuck",
		Severity: record.SeverityWarning,
		Title:    "a lock has been held far too long",
		Fix:      "Look at the holder with `ps`. Ending it frees the lock.",
	}
)

func jobProblems() []Problem {
	return []Problem{TaskMissed, RunFailed, ZeroWork, OutputMissing, BoundaryFail, JobStalled, JobOverrun, LockStuck}
}
