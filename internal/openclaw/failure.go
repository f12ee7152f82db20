package openclaw

import (
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/record"
)

// Failure is the kind of error that ended a turn. It is zero when that cannot be told.
type Failure struct {
	Boundary record.Boundary
	Cause    record.Cause
	// Refused means that the login or the model was turned down, or that there is no credit. Trying again will not help.
	Refused bool
	// Cooldown means that the gateway did not try, because of an earlier refusal. Which kind that was, it does not say.
	Cooldown bool
}

// errorClass is a kind of failure, known by the gateway's errorReason or, where it gives none, by the error's text.
// A session keeps only the first 51 and the last 104 characters of that.
type errorClass struct {
	Failure
	reasons []string
	text    pattern.Lazy
}

var errorClasses = []errorClass{
	{Failure{Boundary: record.BoundaryRuntime, Cause: record.CauseEmptyResult}, []string{"empty_response"},
		pattern.New(`(?i)couldn't generate a response|incomplete terminal response|` +
			`empty (?:response|result|reply)|without a (?:final )?(?:reply|result)`)},
	{Failure{Boundary: record.BoundaryAuth, Cause: record.CauseAuth, Refused: true, Cooldown: true}, nil,
		pattern.New(`(?i)auth/billing failure`)},
	{Failure{Boundary: record.BoundaryAuth, Cause: record.CauseAuth, Refused: true}, []string{"auth", "auth_permanent"},
		pattern.New(`(?i)(?:^|Error: |HTTP )40[13]\b|\(auth(?:_permanent)?\)|authentication failed|` +
			`(?:no|missing|incorrect|invalid) api key|token refresh failed|login (?:expired|failed)|re-auth`)},
	{Failure{Boundary: record.BoundaryModel, Cause: record.CauseBilling, Refused: true}, []string{"billing"},
		pattern.New(`(?i)(?:^|Error: |HTTP )402\b|billing|out of credits|insufficient (?:balance|credit)`)},
	{Failure{Boundary: record.BoundaryModel, Cause: record.CauseUsageLimit}, []string{"rate_limit"},
		pattern.New(`(?i)(?:^|Error: |HTTP )429\b|rate.limit|usage limit`)},
	{Failure{Boundary: record.BoundaryModel, Cause: record.CauseTransient}, []string{"overloaded", "server_error", "tls_certificate"},
		pattern.New(`(?i)(?:^|Error: |HTTP )5\d\d\b|overloaded|at capacity|temporary internal error|` +
			`LLM (?:request|connection) (?:timed out|failed)|couldn't reach the configured model`)},
	{Failure{Boundary: record.BoundaryModel, Cause: record.CauseModelError, Refused: true}, []string{"model_not_found"},
		pattern.New(`(?i)(?:^|Error: |HTTP )404\b|unknown model|model[ _](?:was )?not[ _](?:found|allowed)|` +
			`configured model is unavailable|model .*does not exist|payload\.model`)},
	{Failure{Boundary: record.BoundaryModel, Cause: record.CauseModelError}, []string{"format", "context_overflow"},
		pattern.New(`(?i)FailoverError|all models failed|context (?:overflow|limit|is too large)`)},
	{Failure{Boundary: record.BoundaryRuntime, Cause: record.CauseSetup}, []string{"session_expired"},
		pattern.New(`(?i)\bharness\b|app-server`)},
}

// classifyFailure takes the gateway's errorReason, which may be empty, and the error's text.
func classifyFailure(reason, text string) Failure {
	n := slices.IndexFunc(errorClasses, func(c errorClass) bool { return slices.Contains(c.reasons, reason) })
	if n < 0 {
		n = slices.IndexFunc(errorClasses, func(c errorClass) bool { return c.text().MatchString(text) })
	}
	if n >= 0 {
		return errorClasses[n].Failure
	}
	// "timeout" is also the reason when a job passes its own time limit, which is no fault of the model.
	if reason == "timeout" && !strings.HasPrefix(text, "cron:") {
		return Failure{Boundary: record.BoundaryModel, Cause: record.CauseTransient}
	}
	return Failure{}
}
