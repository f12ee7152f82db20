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
	evidence []record.Evidence
	result   result // of a job that is expected to print JSON
	output   string // the end of both streams
}

// claimsSuccess reports whether the evidence is worth looking at.
func (f facts) claimsSuccess() bool {
	return f.startErr == nil && !f.timedOut && f.stopped == 0 && f.exitCode == 0
}

// judge is the one place where a run that was started gets its verdict.
func judge(f facts, job config.Job) (record.Verdict, Diagnosis) {
	// A known error in the output says more than the general reason.
	orKnown := func(general Diagnosis) Diagnosis {
		if known, ok := Diagnose(f.output+"\n"+f.result.text, job.Patterns); ok {
			return known
		}
		return general
	}
	switch {
	case f.startErr != nil:
		return record.VerdictFailed, startFailure(f.startErr)
	case f.timedOut: // even if it trapped the signal and exited 0
		d := orKnown(Diagnosis{Fix: "Find where it stalls in its log, or raise its timeout."})
		d.Detail = strings.TrimSuffix(fmt.Sprintf("it was stopped at its timeout of %s: %s", prose.Duration(job.TimeLimit()), d.Detail), ": ")
		return record.VerdictTimeout, d
	case f.stopped == syscall.SIGINT:
		return record.VerdictInterrupted, Diagnosis{Cause: record.CauseCancelled, Detail: "it was cancelled"}
	case f.stopped != 0:
		return record.VerdictInterrupted, Diagnosis{Cause: record.CauseSignal, Detail: fmt.Sprintf("it was told to stop (%v)", f.stopped), Fix: fixInterrupted}
	case slices.Contains(job.HoldExitCodes, f.exitCode):
		return record.VerdictHold, Diagnosis{Detail: fmt.Sprintf("it had nothing to do (exit %d)", f.exitCode)}
	case f.exitCode != 0:
		return record.VerdictFailed, orKnown(exitFailure(f))
	case f.result.fault.Cause == record.CausePermission:
		return record.VerdictZeroWork, f.result.fault
	case f.result.fault.Cause != "":
		return record.VerdictZeroWork, orKnown(f.result.fault)
	}
	if i := slices.IndexFunc(f.evidence, func(e record.Evidence) bool { return !e.Met }); i >= 0 {
		d := Diagnosis{Cause: record.CauseNoOutput, Detail: "it exited 0, but " + f.evidence[i].Detail}
		if f.evidence[i].Kind == record.EvidenceCheck {
			d.Cause = record.CauseCheckFailed
		}
		return record.VerdictZeroWork, orKnown(d)
	}
	if least := job.MinDuration.Duration; f.took < least {
		return record.VerdictZeroWork, orKnown(Diagnosis{Cause: record.CauseTooFast,
			Detail: fmt.Sprintf("it exited 0 after %s, and real work takes at least %s", prose.Duration(f.took), prose.Duration(least))})
	}
	return record.VerdictOK, Diagnosis{}
}

const fixInterrupted = "It is not run again unasked. Check what it left half done, then start it with `clawsup run`."

func startFailure(err error) Diagnosis {
	switch {
	case errors.Is(err, errNoDir):
		return Diagnosis{Cause: record.CauseSetup, Detail: err.Error(), Fix: "Create the folder, or correct the job's dir."}
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return Diagnosis{Cause: record.CausePath, Detail: err.Error(), Fix: fixPath}
	case errors.Is(err, fs.ErrPermission):
		return Diagnosis{Cause: record.CausePermission, Detail: err.Error(), Fix: "Make the program executable by the job's user (chmod +x)."}
	case errors.Is(err, syscall.ENOEXEC):
		return Diagnosis{Cause: record.CauseSetup, Detail: err.Error(), Fix: "Begin the script with a line such as #!/bin/sh."}
	}
	return Diagnosis{Cause: record.CauseSetup, Detail: err.Error()}
}

func exitFailure(f facts) Diagnosis {
	const lastSignal = 64
	said := cmp.Or(f.result.text, lastLine(f.output))
	d := Diagnosis{Cause: record.CauseExitCode, Detail: strings.TrimSuffix(fmt.Sprintf("it exited %d: %s", f.exitCode, said), ": ")}
	switch signal := f.exitCode - exitSignalled; {
	case f.exitCode == exitNotFound:
		d.Cause, d.Fix = record.CausePath, fixPath
	case f.exitCode == exitNotExecutable:
		d.Cause, d.Fix = record.CausePermission, fixPermission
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
	usual := history.Usual()
	if job.MinDuration.Duration > 0 || len(history.Successes) < samples || usual < noise || took*factor >= usual {
		return ""
	}
	return fmt.Sprintf("too quick: it took %s, and usually takes %s", prose.Duration(took), prose.Duration(usual))
}
