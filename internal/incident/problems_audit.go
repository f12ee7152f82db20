package incident

import "github.com/clawsup/clawsup/internal/record"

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

func auditProblems() []Problem { return []Problem{AuditFailed, AuditMissed} }
