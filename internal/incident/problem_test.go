package incident

import (
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

func TestWhichProblemARunIs(t *testing.T) {
	for _, tt := range []struct {
		verdict  record.Verdict
		cause    record.Cause
		boundary record.Boundary
		want     string
	}{
		{record.VerdictOK, "", "", ""},
		{record.VerdictOK, "", record.BoundaryDelivery, ""},
		{record.VerdictHold, "", "", ""},
		{record.VerdictRunning, "", "", ""},
		{record.VerdictFailed, record.CauseAuth, "", "run_failed"},
		{record.VerdictFailed, record.CauseCrash, "", "run_failed"}, // a job's own pattern may name any cause
		{record.VerdictFailed, record.CauseCancelled, "", "run_failed"},
		{record.VerdictTimeout, "", "", "run_failed"},
		{record.VerdictInterrupted, record.CauseSignal, "", "run_failed"},
		{record.VerdictInterrupted, record.CauseCrash, "", "boundary_fail"},
		{record.VerdictInterrupted, record.CauseCancelled, "", ""},
		{record.VerdictInterrupted, record.CauseRestart, "", "run_lost_to_restart"},
		{record.VerdictZeroWork, record.CauseTooFast, "", "zero_work"},
		{record.VerdictZeroWork, record.CauseNoOutput, "", "output_missing"},
		{record.VerdictMissed, record.CauseDowntime, "", "task_missed"},
		{record.VerdictSkipped, record.CauseLockHeld, "", "task_missed"},
		{record.VerdictSkipped, record.CauseOverlap, "", ""},
		{record.VerdictSkipped, record.CauseBlackout, "", ""},
		{record.VerdictSkipped, record.CauseTransient, record.BoundaryModel, "run_failed"},
		{record.VerdictUnknown, "", "", "automation_unreadable"},
	} {
		t.Run(string(tt.verdict)+" "+string(tt.cause), func(t *testing.T) {
			run := record.Run{Verdict: tt.verdict, Cause: tt.cause}
			if tt.boundary != "" {
				run.Attribution = &record.Attribution{Boundary: tt.boundary}
			}
			wantProblem(t, run, false, tt.want) // started by hand, with no entry
			run.Slot = time.Now()
			wantProblem(t, run, true, tt.want)
			wantProblem(t, run, false, "") // its job has been removed
		})
	}
}

func wantProblem(t *testing.T, run record.Run, configured bool, want string) {
	t.Helper()
	if problem, bad := ProblemOf(run, configured); bad != (want != "") || bad && problem.Code != want {
		t.Errorf("got %q and %t, want %q", problem.Code, bad, want)
	}
}
