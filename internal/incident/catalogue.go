package incident

import (
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// Catalogue lists every problem, for the manual and the metrics. To add one, declare it in this file and name it here.
func Catalogue() []Problem {
	return []Problem{
		GatewayDown, GatewayHung, CrashLoop, ChannelDown, ConfigInvalid, RestartFailed, UpdateFailed,
		GatewayStopped, PortTaken, VersionMismatch, ProgramMissing, GatewayAuth, GatewayNotFound,
		TurnsFailing, ConversationStuck, InboundLost, RepliesFailing,
		PluginFailed, GatewayStateDamaged, LoginExpiring, CapabilityLost, SpendHigh,
		TaskMissed, RunFailed, ZeroWork, OutputMissing, BoundaryFail, JobStalled, JobOverrun, LockStuck,
		ModelFallback, RuntimeMismatch, RuntimeEmpty, AutomationSilent, AutomationStuck, AutomationFiredTwice,
		AutomationDisabled, AutomationVanished, AutomationUnmatched, AutomationUnreadable, RunLostToRestart, SchedulerStopped,
		ClawsupConfigInvalid, ClawsupStuck, StoreFailed, RecordUnreadable, HTTPUnavailable, NotificationMissing,
		Throttled, MemoryGrowing, MemoryHigh,
		AuditFailed, AuditMissed,
	}
}

// GatewayAway is the HiddenBy of a problem that a gateway out of service explains. One that cannot read its database is as good as that.
var GatewayAway = []string{
	GatewayDown.Code, GatewayHung.Code, CrashLoop.Code, GatewayStopped.Code, PortTaken.Code, GatewayStateDamaged.Code,
}

// StopsDeadman reports whether an open incident means that the agent cannot work, or that clawsup could not say so.
// What concerns one job or one conversation does not.
func StopsDeadman(i record.Incident) bool {
	if i.Code == NotificationMissing.Code {
		return i.OwnedBy(outboxOwner)
	}
	return slices.Contains([]string{
		GatewayDown.Code, GatewayHung.Code, CrashLoop.Code, PortTaken.Code, GatewayNotFound.Code, GatewayStateDamaged.Code,
		TurnsFailing.Code, InboundLost.Code, RepliesFailing.Code, SchedulerStopped.Code, ClawsupStuck.Code, StoreFailed.Code,
	}, i.Code)
}

// The gateway's problems.
var (
	GatewayDown = Problem{
		Code:     "gateway_down",
		Severity: record.SeverityError,
		Title:    "the gateway is down",
		HiddenBy: []string{GatewayHung.Code, CrashLoop.Code, PortTaken.Code},
		Fix:      "Run `clawsup status`, and `clawsup doctor` if it stays down.",
	}
	GatewayHung = Problem{
		Code:     "gateway_hung",
		Severity: record.SeverityError,
		Title:    "the gateway does not answer",
		HiddenBy: []string{CrashLoop.Code},
		Fix:      "Run `clawsup incidents` to see what it was doing.",
	}
	CrashLoop = Problem{
		Code:     "crash_loop",
		Severity: record.SeverityError,
		Title:    "the gateway keeps dying",
		Fix:      "Mend what its last error lines name, then run `clawsup restart --task \"end the crash loop\"`.",
	}
	ChannelDown = Problem{
		Code:     "channel_down",
		Severity: record.SeverityWarning,
		Title:    "a chat channel of the gateway is down",
		After:    time.Minute,
		HiddenBy: GatewayAway,
		Fix:      "Run `openclaw channels status` and check the bot's token.",
	}
	ConfigInvalid = Problem{
		Code:     "config_invalid",
		Severity: record.SeverityWarning,
		Title:    "the gateway's config is invalid, and the next restart will fail",
		HiddenBy: []string{GatewayDown.Code, CrashLoop.Code},
		Fix:      "Run `clawsup undo` to go back to the last config that worked, or mend the file and run `clawsup rehearse`.",
	}
	RestartFailed = Problem{
		Code:     "restart_failed",
		Severity: record.SeverityError,
		Title:    "a restart failed",
		Fix:      "Run `clawsup restarts` to see the step that failed.",
	}
	UpdateFailed = Problem{
		Code:     "update_failed",
		Severity: record.SeverityWarning,
		Title:    "an update of OpenClaw failed",
		PerCause: true,
		Fix:      "Run `clawsup restarts` to see why, and `clawsup update` once a later release is out.",
	}
	GatewayStopped = Problem{
		Code:     "gateway_stopped",
		Severity: record.SeverityInfo,
		Title:    "the gateway was stopped, and is left stopped",
		After:    time.Minute,
		Fix:      "Run `openclaw gateway start` when you want it back.",
	}
	PortTaken = Problem{
		Code:     "port_taken",
		Severity: record.SeverityError,
		Title:    "another program holds the gateway's port",
		Fix:      "Stop that program or change the gateway's port, then run `clawsup status`.",
	}
	VersionMismatch = Problem{
		Code:     "version_mismatch",
		Severity: record.SeverityInfo,
		Title:    "the installed OpenClaw is not the one that is running",
		After:    30 * time.Second,
		HiddenBy: GatewayAway,
		Fix:      "Run `clawsup restart --task \"finish the update\"`.",
	}
	ProgramMissing = Problem{
		Code:     "program_missing",
		Severity: record.SeverityWarning,
		Title:    "the gateway's program has gone, and the next restart will fail",
		After:    10 * time.Second, // a package manager removes it for a moment
		HiddenBy: []string{GatewayDown.Code, CrashLoop.Code},
		Fix:      "Install it again, then run `openclaw gateway install --force`.",
	}
	GatewayAuth = Problem{
		Code:     "gateway_auth",
		Severity: record.SeverityWarning,
		Title:    "the gateway refuses clawsup's token",
		After:    30 * time.Second, // a new token takes effect at the next restart
		HiddenBy: GatewayAway,
		Fix:      "Check gateway.auth in the gateway's config, then run `clawsup doctor`.",
	}
	GatewayNotFound = Problem{
		Code:     "gateway_not_found",
		Severity: record.SeverityError,
		Title:    "no gateway was found to watch",
		Fix:      "Run `openclaw gateway install`, or set kind = \"none\" under [gateway] in config.toml.",
	}
)

// The problems of the agent behind a gateway that serves. None of them restarts the gateway.
var (
	TurnsFailing = Problem{
		Code:     "turns_failing",
		Severity: record.SeverityError,
		Title:    "the agent's turns are failing",
		PerCause: true,
		HiddenBy: []string{GatewayStateDamaged.Code},
		Fix:      "Run `clawsup smoke` to try a turn and see why it fails.",
	}
	ConversationStuck = Problem{
		Code:     "conversation_stuck",
		Severity: record.SeverityError,
		Title:    "a conversation is stuck",
		HiddenBy: []string{TurnsFailing.Code},
		Fix:      "Send /stop in that chat to end the turn.",
	}
	InboundLost = Problem{
		Code:     "inbound_lost",
		Severity: record.SeverityError,
		Title:    "messages to the agent were lost",
		HiddenBy: []string{GatewayStateDamaged.Code},
		Fix:      "Run `openclaw channels dead-letters list --channel NAME` to see them.",
	}
	RepliesFailing = Problem{
		Code:     "replies_failing",
		Severity: record.SeverityError,
		Title:    "the agent's replies are not delivered",
		After:    time.Minute,
		HiddenBy: append([]string{ChannelDown.Code}, GatewayAway...),
		Fix:      "Run `openclaw channels status`, and check that the bot is not blocked.",
	}
	PluginFailed = Problem{
		Code:     "plugin_failed",
		Severity: record.SeverityWarning,
		Title:    "a plugin of the gateway has failed",
		Fix:      "Mend the plugin and run `clawsup restart`, or run `openclaw plugins disable` with its id.",
	}
	GatewayStateDamaged = Problem{
		Code:     "gateway_state_damaged",
		Severity: record.SeverityError,
		Title:    "the gateway's state database is damaged",
		Fix:      "Stop the gateway, move the file aside, and run `openclaw backup sqlite restore`.",
	}
	LoginExpiring = Problem{
		Code:     "login_expiring",
		Severity: record.SeverityWarning,
		Title:    "a login to a model needs renewing",
		Fix:      "Run `openclaw models auth login --provider` with the provider's name.",
	}
	// CapabilityLost may be meant, so it is said once.
	CapabilityLost = Problem{
		Code:     "capability_lost",
		Severity: record.SeverityInfo,
		Title:    "something that worked has gone from the gateway's config",
		Fix:      "If you did not mean that, put it back.",
	}
	SpendHigh = Problem{
		Code:     "spend_high",
		Severity: record.SeverityWarning,
		Title:    "the agent is spending far more tokens than usual",
		Fix:      "Stop the biggest spender. If the spend is meant, set tokens_per_hour above it in config.toml.",
	}
)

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
	RunLostToRestart = Problem{
		Code:     "run_lost_to_restart",
		Severity: record.SeverityWarning,
		Title:    "a restart of the gateway cost a job its run",
		Fix:      "If the work is still needed, run `openclaw cron run` with the job's id.",
	}
	SchedulerStopped = Problem{
		Code:     "scheduler_stopped",
		Severity: record.SeverityError,
		Title:    "the gateway's scheduler has stopped",
		HiddenBy: GatewayAway,
		Fix:      "Run `openclaw cron status`. If it is enabled, run `clawsup restart --task \"wake the scheduler\"`.",
	}
)

// The problems of clawsup itself.
var (
	ClawsupConfigInvalid = Problem{
		Code:     "clawsup_config_invalid",
		Severity: record.SeverityWarning,
		Title:    "clawsup's own config is invalid",
		After:    2 * time.Second, // it may have been read half written
		Fix:      "Mend config.toml, then run `clawsup config check`.",
	}
	ClawsupStuck = Problem{
		Code:     "clawsup_stuck",
		Severity: record.SeverityError,
		Title:    "a part of clawsup has stopped working",
		After:    20 * time.Second, // a loop that has failed is run again, and one that was frozen goes on
		Fix:      "Read logs/clawsup.log in clawsup's home, then run `clawsup install` to restart the daemon.",
	}
	StoreFailed = Problem{
		Code:     "store_failed",
		Severity: record.SeverityError,
		Title:    "clawsup cannot keep its records",
		Fix:      "Run `df -h` and free some space, then run `clawsup doctor`.",
	}
	// RecordUnreadable is over as soon as it is found, so it is said once.
	RecordUnreadable = Problem{
		Code:     "record_unreadable",
		Severity: record.SeverityInfo,
		Title:    "one of clawsup's records could not be read",
		Fix:      "Look at the table unreadable_rows in clawsup.db. If it happens again, check the disk.",
	}
	HTTPUnavailable = Problem{
		Code:     "http_unavailable",
		Severity: record.SeverityWarning,
		Title:    "the metrics and the status page are not being served",
		Fix:      "Free the port or set listen under [http] in config.toml, then run `clawsup status`.",
	}
	NotificationMissing = Problem{
		Code:     "notification_missing",
		Severity: record.SeverityError,
		Title:    "a message was not delivered",
		Fix:      "Run `clawsup notify test`, mend the channel, then run `clawsup notify retry`.",
	}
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
		HiddenBy: []string{MemoryHigh.Code},
		Fix:      "Update OpenClaw and its plugins. Until then, run `clawsup restart --task \"free memory\"` at a quiet time.",
	}
	MemoryHigh = Problem{
		Code:     "memory_high",
		Severity: record.SeverityWarning,
		Title:    "the gateway will soon run out of memory",
		Fix:      "Run `clawsup restart --task \"free memory\"`. If it is soon full again, give it more memory.",
	}
)

// The problems of the audit.
var (
	AuditFailed = Problem{
		Code:     "audit_failed",
		Severity: record.SeverityError,
		Title:    "the audit could not be written",
		HiddenBy: []string{StoreFailed.Code},
		Fix:      "Mend the cause, then run `clawsup audit`.",
	}
	AuditMissed = Problem{
		Code:     "audit_missed",
		Severity: record.SeverityWarning,
		Title:    "an audit was missed",
		Fix:      "Keep the machine awake at those times, or change times under [audit] in config.toml. `clawsup audit` closes this.",
	}
)
