package incident

import (
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// GatewayAway is the HiddenBy of a problem that a gateway out of service explains.
var GatewayAway = []string{GatewayDown.Code, GatewayHung.Code, CrashLoop.Code, GatewayStopped.Code, PortTaken.Code}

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
		Fix:      "Mend the file, then run `openclaw config validate`.",
	}
	RestartFailed = Problem{
		Code:     "restart_failed",
		Severity: record.SeverityError,
		Title:    "a restart failed",
		Fix:      "Run `clawsup restarts` to see the step that failed.",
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

func gatewayProblems() []Problem {
	return []Problem{
		GatewayDown, GatewayHung, CrashLoop, ChannelDown, ConfigInvalid, RestartFailed,
		GatewayStopped, PortTaken, VersionMismatch, ProgramMissing, GatewayAuth, GatewayNotFound,
	}
}
