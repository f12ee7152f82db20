// Package incident turns observations into alerts: one for each incident
// unless its state changes, one notice when it is over, and nothing while all
// is well. What has been sent is stored with the incident, in the transaction
// that queues the message, so this holds across restarts.
package incident

import (
	"time"

	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// Problem declares one kind of thing that can be wrong.
type Problem struct {
	Code string
	// Severity is Info for something that is announced once and gets no recovery notice.
	Severity record.Severity
	// Title says what happened to what, in the owner's words. Words in braces stand for the subject: "{A job} did not run".
	Title string
	// Over says in the same way that it has ended. It follows "Resolved: ".
	Over string
	// After is how long it must last before it is an incident.
	After time.Duration
	// HiddenBy lists the codes that explain this one. While any is present,
	// whatever its subject, this one does not open.
	HiddenBy []string
	// PerCause means that a return with another State is a new incident, however soon it comes.
	PerCause bool
	Fix      string // the one next step
}

var subjectWords = pattern.New(`\{[^}]*\}`)

// withSubject puts the subject into a Title or an Over.
func withSubject(text, subject string) string {
	return subjectWords().ReplaceAllLiteralString(text, shortSubject(subject))
}

func shortSubject(subject string) string { return prose.Truncate(prose.OneLine(subject), 100) }

// Report is one observation of a problem. An empty text keeps the earlier one.
// A changed text is written to disk, so leave out anything that changes by
// itself, such as a running duration.
type Report struct {
	Subject string // what has the problem: "gateway", or a job's name
	// Owner names the reporter, where several report one problem and their subjects could have one name.
	Owner  string
	Detail string
	Action string // what clawsup did, as the words that follow its name
	Fix    string // overrides the problem's
	// State is the reporter's label for the problem's present form. Each different one causes one alert.
	State    string
	Since    time.Time // when it began; zero is now
	Evidence string    // such as the last log lines
	// These are set for a problem that is one run: which, when it was due or began, and why it went wrong.
	RunID string
	At    time.Time
	Cause record.Cause
	// Replaces lists the codes under which the same trouble of this subject may have been reported so far. Their incidents
	// end with no recovery notice, since nothing works again, and a State that one of them has told is not told again.
	Replaces []string

	// NoticeAt holds back the recovery notice of a problem that is gone, but may well return. A return before then is no news.
	NoticeAt time.Time
	// Remaining is what is still wrong now that the problem is gone. The notice then comes at once, and does not say "Resolved".
	Remaining string

	// Retired means that a problem is gone because the owner has done away with its subject, so that its end is no news.
	Retired bool

	// SkipDestination gets no message of it, because it is itself the problem.
	SkipDestination string
}

// ReportOf returns a report on subject whose detail is the text of err, which may be nil.
func ReportOf(subject string, err error) Report {
	if err == nil {
		return Report{Subject: subject}
	}
	return Report{Subject: subject, Detail: err.Error()}
}

// ProblemOf is the one rule that turns a run into a problem. It returns false for a run that went well or that
// the owner prevented on purpose. configured says whether config.toml has a [[job]] entry for the run's job.
func ProblemOf(run record.Run, configured bool) (Problem, bool) {
	if !configured && !run.Slot.IsZero() {
		return Problem{}, false // it was scheduled, so the owner has removed the job since
	}
	if !run.RetryAt.IsZero() {
		return Problem{}, false // the last attempt speaks for it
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
		if run.Cause == record.CauseRestart {
			return RunLostToRestart, true
		}
		return RunFailed, run.Cause != record.CauseCancelled
	case record.VerdictUnknown:
		return AutomationUnreadable, true
	}
	return RunFailed, !run.Verdict.Good() && run.Verdict != record.VerdictRunning
}
