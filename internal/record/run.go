package record

import (
	"math"
	"time"
)

// Source says who ran a job.
type Source string

// The sources of runs.
const (
	SourceClawsup Source = "clawsup"
	SourceGateway Source = "gateway" // one of the gateway's own cron jobs
)

// Verdict is what the evidence says about a run.
type Verdict string

// The verdicts.
const (
	// VerdictUnknown is for a run of the gateway whose records cannot be read, or lack what is needed to judge it.
	VerdictUnknown     Verdict = "unknown"
	VerdictRunning     Verdict = "running" // not judged yet
	VerdictOK          Verdict = "ok"
	VerdictHold        Verdict = "hold"      // it said there was nothing to do
	VerdictZeroWork    Verdict = "zero_work" // it claimed success without evidence, or impossibly fast
	VerdictFailed      Verdict = "failed"
	VerdictTimeout     Verdict = "timeout"
	VerdictSkipped     Verdict = "skipped" // not started, on purpose
	VerdictMissed      Verdict = "missed"  // not started, though it should have been
	VerdictInterrupted Verdict = "interrupted"
)

// Verdicts lists every verdict that a finished run can have.
func Verdicts() []Verdict {
	return []Verdict{
		VerdictOK, VerdictHold, VerdictZeroWork, VerdictFailed, VerdictTimeout,
		VerdictSkipped, VerdictMissed, VerdictInterrupted, VerdictUnknown,
	}
}

// Good reports whether the job did what it should.
func (v Verdict) Good() bool { return v == VerdictOK || v == VerdictHold }

// Started reports whether the job was started at all.
func (v Verdict) Started() bool { return v != VerdictSkipped && v != VerdictMissed }

// Cause says in one word why a run got its verdict. A job's own patterns can add others.
type Cause string

// The causes.
const (
	// Only the gateway's runs have these four.
	CauseToolFailed Cause = "tool_failed"
	CauseModelError Cause = "model_error"
	CauseNoTools    Cause = "no_tool_calls"
	CauseRestart    Cause = "restart" // clawsup restarted the gateway under it

	CauseAuth        Cause = "auth"
	CauseUsageLimit  Cause = "usage_limit"
	CauseBilling     Cause = "billing"
	CauseTransient   Cause = "transient" // the provider is overloaded or out of reach
	CauseSetup       Cause = "setup"
	CausePath        Cause = "path"
	CausePermission  Cause = "permission"
	CauseEmptyResult Cause = "empty_result"
	CauseErrorResult Cause = "error_result"
	CauseTooFast     Cause = "too_fast"
	CauseNoOutput    Cause = "no_output"
	CauseNoMatch     Cause = "no_match"
	CauseCheckFailed Cause = "check_failed"
	CauseExitCode    Cause = "exit_code"
	CauseSignal      Cause = "signal"
	CauseCancelled   Cause = "cancelled" // Ctrl-C
	CauseCrash       Cause = "crash"     // marked running, with no process
	CauseLockHeld    Cause = "lock_held" // by something other than this job
	CauseOverlap     Cause = "overlap"   // with another run of this job
	CauseBlackout    Cause = "blackout"  // it could have overrun a required job
	CauseDowntime    Cause = "downtime"
	CauseNotStarted  Cause = "not_started"
)

// FailureCauses lists the causes that a run of clawsup's own can fail with.
func FailureCauses() []Cause {
	return []Cause{
		CauseAuth, CauseUsageLimit, CauseBilling, CauseTransient, CauseSetup, CausePath, CausePermission, CauseEmptyResult,
		CauseErrorResult, CauseTooFast, CauseNoOutput, CauseNoMatch, CauseCheckFailed, CauseExitCode, CauseSignal,
	}
}

// EvidenceKind is the expect key that asked for a piece of evidence.
type EvidenceKind string

// The kinds of evidence.
const (
	EvidenceTools    EvidenceKind = "tool_calls" // asked for by min_tool_calls
	EvidenceFile     EvidenceKind = "file"
	EvidenceGrows    EvidenceKind = "grows"
	EvidenceJSON     EvidenceKind = "json"
	EvidenceCheck    EvidenceKind = "check"
	EvidenceContains EvidenceKind = "contains"
)

// Evidence is one expectation, and what was found.
type Evidence struct {
	Kind EvidenceKind `json:"kind"`
	Met  bool         `json:"met"`
	// Path is absolute. It is empty for evidence that is not a file.
	Path   string `json:"path,omitempty"`
	Detail string `json:"detail"`
}

// Run is one run of a job, or one slot in which it did not run.
type Run struct {
	// ID is stable: the same slot or gateway run always has the same one.
	ID      string  `json:"id"`
	Job     string  `json:"job"`
	Source  Source  `json:"source"`
	Verdict Verdict `json:"verdict"`
	Cause   Cause   `json:"cause"`
	// Detail is the reason for the verdict, in a line.
	Detail string `json:"detail,omitempty"`
	Fix    string `json:"fix,omitempty"`
	// Unverified marks an ok that rests on nothing but the job's own word.
	Unverified bool `json:"unverified"`
	// Warning is a doubt that did not change the verdict.
	Warning string `json:"warning,omitempty"`
	// Slot is when the schedule wanted it. It is zero for a run that was asked for.
	Slot time.Time `json:"slot,omitzero"`
	// Attempt is 1 for a run of clawsup's own, and counts on for its retries.
	Attempt int `json:"attempt,omitempty"`
	// RetryAt is set on a failed run that is not the last attempt. It is when the next one is due.
	RetryAt time.Time `json:"retry_at,omitzero"`
	// Configured means that the job had an entry in config.toml.
	Configured bool `json:"configured,omitempty"`
	// StartedAt is the slot, for one that was missed.
	StartedAt       time.Time `json:"started_at"`
	DurationSeconds float64   `json:"duration_seconds"`
	// TimeoutSeconds is 0 for a run that has no timeout, and for the gateway's runs.
	TimeoutSeconds float64 `json:"timeout_seconds,omitempty"`
	ExitCode       *int    `json:"exit_code,omitempty"`
	// Resets is when a usage limit ends, in the provider's words or as RFC 3339.
	Resets   string     `json:"resets,omitempty"`
	Evidence []Evidence `json:"evidence,omitempty"`
	// Result is a short excerpt of what the job said last.
	Result string `json:"result,omitempty"`
	Log    string `json:"log,omitempty"`
	// Process is the wrapper, while the run lasts or waits for its retry.
	Process  Process  `json:"process,omitzero"`
	Delivery Delivery `json:"delivery"`
	// DeliveryError says why its announcement could not be written.
	DeliveryError string       `json:"delivery_error,omitempty"`
	Attribution   *Attribution `json:"attribution,omitempty"`
}

// Duration is how long the run took.
func (r Run) Duration() time.Duration { return seconds(r.DurationSeconds) }

// EndedAt is when the run ended, or when it started if it has not.
func (r Run) EndedAt() time.Time { return r.StartedAt.Add(r.Duration()) }

// Proven reports whether evidence shows that the run did its work.
func (r Run) Proven() bool { return r.Verdict == VerdictOK && !r.Unverified }

// NoteID is the id of the message that announces the run. The run's Delivery follows that message.
func (r Run) NoteID() string { return "run:" + r.ID }

// RunCount is how many runs had one outcome.
type RunCount struct {
	Verdict    Verdict
	Unverified bool
	Runs       int
}

func seconds(s float64) time.Duration { return time.Duration(math.Round(s * float64(time.Second))) }
