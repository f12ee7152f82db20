package incident

import "github.com/clawsup/clawsup/internal/record"

// ProblemOf is the one rule that turns a run into a problem. It returns false for a run that went well or that
// the owner prevented on purpose. configured says whether config.toml has a [[job]] entry for the run's job.
func ProblemOf(run record.Run, configured bool) (Problem, bool) {
	if !configured && !run.Slot.IsZero() {
		return Problem{}, false // it was scheduled, so the owner has removed the job since
	}
	switch run.Verdict {
	case record.VerdictMissed:
		return TaskMissed, true
	case record.VerdictSkipped:
		if run.Attribution != nil && run.Attribution.Boundary != "" {
			return RunFailed, true // the gateway skipped it because of an error
		}
		return TaskMissed, run.Cause == record.CauseLockHeld
	case record.VerdictZeroWork:
		if run.Cause == record.CauseNoOutput {
			return OutputMissing, true
		}
		return ZeroWork, true
	case record.VerdictInterrupted:
		if run.Cause == record.CauseCrash {
			return BoundaryFail, true
		}
		return RunFailed, run.Cause != record.CauseCancelled
	case record.VerdictUnknown:
		return AutomationUnreadable, true
	}
	return RunFailed, !run.Verdict.Good() && run.Verdict != record.VerdictRunning
}
