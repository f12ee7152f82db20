// Package jobs runs commands and judges them on evidence. It decides when a
// scheduled job is due, and finds what is wrong with the jobs as a whole.
package jobs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/evidence"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// The exit codes of a shell that cannot start a program, and above which it reports a signal.
const (
	exitNotExecutable = 126
	exitNotFound      = 127
	exitSignalled     = 128
)

// facts is what was observed of one run.
type facts struct {
	startErr error
	timedOut bool
	stopped  syscall.Signal // what the wrapper was told to stop with, or 0
	exitCode int
	took     time.Duration
	// outputLost says why its stdout did not all reach the file that it was sent to.
	outputLost error
	// entryInvalid says that the job's entry cannot be read.
	entryInvalid bool
	evidence     evidence.Findings
	result       evidence.Result // of a job that is expected to print JSON
	// The last lines of each stream.
	stdout, stderr string
}

// claimsSuccess reports whether the evidence is worth looking at.
func (f facts) claimsSuccess() bool {
	return f.startErr == nil && !f.timedOut && f.stopped == 0 && f.exitCode == 0
}

// explain returns the known error in the output, which says more than a general reason.
func (f facts) explain(general evidence.Diagnosis, job config.Job) evidence.Diagnosis {
	texts := []string{f.result.Text, f.stderr}
	if !f.result.FromAgent {
		texts = append(texts, f.stdout)
	}
	return evidence.PreferKnown(general, job.Patterns, texts...)
}

// judge is the one place where a run that was started gets its verdict.
func judge(f facts, job config.Job) (record.Verdict, evidence.Diagnosis) {
	unmet, lacking := f.evidence.FirstUnmet()
	switch {
	case f.startErr != nil:
		return record.VerdictFailed, startFailure(f.startErr)
	case f.timedOut: // even if it trapped the signal and exited 0
		d := f.explain(evidence.Diagnosis{Fix: "Find where it stalls in its log, or raise its timeout."}, job)
		d.Detail = strings.TrimSuffix("it was stopped at its timeout of "+prose.Duration(job.Timeout.Duration)+": "+d.Detail, ": ")
		return record.VerdictTimeout, d
	case f.stopped == syscall.SIGINT:
		return record.VerdictInterrupted, evidence.Diagnosis{Cause: record.CauseCancelled, Detail: "it was cancelled"}
	case f.stopped != 0:
		detail := fmt.Sprintf("it was told to stop (%v)", f.stopped)
		return record.VerdictInterrupted, evidence.Diagnosis{Cause: record.CauseSignal, Detail: detail, Fix: fixInterrupted}
	case slices.Contains(job.HoldExitCodes, f.exitCode) && !f.entryInvalid:
		return record.VerdictHold, evidence.Diagnosis{Detail: fmt.Sprintf("it had nothing to do (exit %d)", f.exitCode)}
	case f.exitCode != 0:
		return record.VerdictFailed, f.explain(exitFailure(f), job)
	case f.outputLost != nil: // unwrapped, the command would have met this error itself
		detail := "its output could not be written: " + f.outputLost.Error()
		return record.VerdictFailed, evidence.Diagnosis{Cause: record.CauseSetup, Detail: detail, Fix: fixOutput}
	case lacking && unmet.Fault.Fix != "": // the evidence has named its own error
		return record.VerdictZeroWork, unmet.Fault
	case lacking && unmet.Kind == record.EvidenceJSON:
		return record.VerdictZeroWork, f.explain(unmet.Fault, job)
	case lacking:
		unmet.Fault.Detail = "it exited 0, but " + unmet.Fault.Detail
		return record.VerdictZeroWork, f.explain(unmet.Fault, job)
	case f.took < job.MinDuration.Duration:
		detail := fmt.Sprintf("it exited 0 after %s, and real work takes at least %s",
			prose.Duration(f.took), prose.Duration(job.MinDuration.Duration))
		return record.VerdictZeroWork, f.explain(evidence.Diagnosis{Cause: record.CauseTooFast, Detail: detail}, job)
	case f.entryInvalid:
		detail := "it ran, but its entry in config.toml cannot be read, so its work cannot be checked"
		return record.VerdictFailed, evidence.Diagnosis{Cause: record.CauseSetup, Detail: detail, Fix: fixEntry}
	}
	return record.VerdictOK, evidence.Diagnosis{}
}

const (
	fixOutput      = "Free some space where its stdout goes, then run it again."
	fixEntry       = "Run `clawsup config check`, and fix the entry."
	fixInterrupted = "It is not run again unasked. Check what it left half done, then start it with `clawsup run`."
)

func startFailure(err error) evidence.Diagnosis {
	d := evidence.Diagnosis{Cause: record.CauseSetup, Detail: err.Error()}
	switch {
	case errors.Is(err, errNoDir):
		d.Fix = "Create the folder, or correct the job's dir."
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		d.Cause, d.Fix = record.CausePath, evidence.FixPath
	case errors.Is(err, fs.ErrPermission):
		d.Cause, d.Fix = record.CausePermission, "Make the program executable by the job's user (chmod +x)."
	}
	return d
}

func exitFailure(f facts) evidence.Diagnosis {
	const lastSignal = 64
	reason := cmp.Or(f.result.Failure(), evidence.LastMessage(f.stderr), evidence.LastMessage(f.stdout))
	detail := strings.TrimSuffix(fmt.Sprintf("it exited %d: %s", f.exitCode, reason), ": ")
	d := evidence.Diagnosis{Cause: record.CauseExitCode, Detail: detail}
	switch signal := f.exitCode - exitSignalled; {
	case f.exitCode == exitNotFound:
		d.Cause, d.Fix = record.CausePath, evidence.FixPath
	case f.exitCode == exitNotExecutable:
		d.Cause, d.Fix = record.CausePermission, evidence.FixPermission
	case signal > 0 && signal <= lastSignal:
		d.Cause, d.Detail = record.CauseSignal, fmt.Sprintf("it died of signal %d (%v)", signal, syscall.Signal(signal))
	}
	return d
}

// tooQuick is the warning for an ok that took far less than the job usually
// does. It is empty for a job with a min_duration, or too little history to learn one.
func tooQuick(took time.Duration, job config.Job, history record.JobSummary) string {
	const samples, factor = 3, 5
	const noise = 500 * time.Millisecond // quicker jobs vary that much with the machine's load
	usual := history.UsualDuration()
	if job.MinDuration.Duration > 0 || len(history.OKDurations) < samples || usual < noise || took*factor >= usual {
		return ""
	}
	return fmt.Sprintf("too quick: it took %s, and usually takes %s", prose.Duration(took), prose.Duration(usual))
}
