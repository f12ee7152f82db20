package incident

import (
	"time"

	"github.com/clawsup/clawsup/internal/record"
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

func ownProblems() []Problem {
	return []Problem{ClawsupConfigInvalid, ClawsupStuck, StoreFailed, RecordUnreadable, HTTPUnavailable, NotificationMissing}
}
