package incident

import "github.com/clawsup/clawsup/internal/record"

// The problems of the gateway's own cron jobs, besides those that any job can have.
var (
	ModelFallback = Problem{
		Code:     "model_fallback",
		Severity: record.SeverityWarning,
		Title:    "a job was answered by another model than it is set to use",
		Fix:      "Run `clawsup smoke` to see why the first model fails.",
	}
	RuntimeMismatch = Problem{
		Code:     "runtime_mismatch",
		Severity: record.SeverityWarning,
		Title:    "a job did not run on the model or runtime that is expected",
		Fix:      "Run `clawsup smoke`, then mend the gateway's config or the [[automation]] entry.",
	}
	RuntimeEmpty = Problem{
		Code:     "runtime_empty",
		Severity: record.SeverityError,
		Title:    "one runtime keeps returning empty results",
		Fix:      "Move the agent to another runtime, then run `clawsup smoke`.",
	}
	AutomationSilent = Problem{
		Code:     "automation_silent",
		Severity: record.SeverityWarning,
		Title:    "a job that nearly always speaks has gone silent",
		Fix:      "Run `clawsup runs`, and check that the job can still reach its sources.",
	}
	AutomationStuck = Problem{
		Code:     "automation_stuck",
		Severity: record.SeverityError,
		Title:    "a job is stuck running",
		HiddenBy: GatewayAway,
		Fix:      "Run `clawsup restart --task \"free a stuck job\"`.",
	}
	AutomationFiredTwice = Problem{
		Code:     "automation_fired_twice",
		Severity: record.SeverityWarning,
		Title:    "a job ran twice for one slot",
		Fix:      "Run `clawsup runs` to see both, and `clawsup doctor` to look for a second gateway.",
	}
	AutomationDisabled = Problem{
		Code:     "automation_disabled",
		Severity: record.SeverityError,
		Title:    "the gateway has disabled a job after errors",
		Fix:      "Mend the cause, then run `openclaw cron enable` with the job's id.",
	}
	AutomationVanished = Problem{
		Code:     "automation_vanished",
		Severity: record.SeverityError,
		Title:    "jobs vanished when the gateway restarted",
		Fix:      "Run `openclaw doctor`, then `openclaw cron list --all`, and add the jobs again if they are still missing.",
	}
	AutomationUnmatched = Problem{
		Code:     "automation_unmatched",
		Severity: record.SeverityWarning,
		Title:    "an [[automation]] entry matches none of the gateway's jobs",
		Fix:      "Run `openclaw cron list --all`, and correct the name in config.toml.",
	}
	AutomationUnreadable = Problem{
		Code:     "automation_unreadable",
		Severity: record.SeverityWarning,
		Title:    "clawsup cannot read all that the gateway says of its jobs",
		Fix:      "Update clawsup. Until then, check the jobs with `openclaw cron list`.",
	}
	SchedulerStopped = Problem{
		Code:     "scheduler_stopped",
		Severity: record.SeverityError,
		Title:    "the gateway's scheduler has stopped",
		HiddenBy: GatewayAway,
		Fix:      "Run `openclaw cron status`. If it is enabled, run `clawsup restart --task \"wake the scheduler\"`.",
	}
)

func automationProblems() []Problem {
	return []Problem{
		ModelFallback, RuntimeMismatch, RuntimeEmpty, AutomationSilent, AutomationStuck, AutomationFiredTwice,
		AutomationDisabled, AutomationVanished, AutomationUnmatched, AutomationUnreadable, SchedulerStopped,
	}
}
