package jobs

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
)

// Unrecorded returns, as missed or skipped runs, the slots since from that are
// past their grace and that none of runs answers. It does not take the
// scheduler's word, so it also finds the slots that pass while no daemon runs.
func Unrecorded(job config.Job, watch record.JobWatch, runs []record.Run, from, now time.Time) []record.Run {
	if watch.Terms != terms(job) {
		return nil // since when it has had this schedule is unknown
	}
	recorded := make(map[int64]bool, len(runs))
	for _, r := range runs {
		recorded[r.Slot.Unix()] = true
	}
	var owed []record.Run
	if job.External {
		// Its runs need not name a slot, and its interval counts from the cursor.
		owed = watchSlots(job, watch.Cursor, now, runs).Records
	} else {
		slots, _ := slotsIn(job, slices.MaxFunc([]time.Time{watch.Since, from.Add(-time.Nanosecond)}, time.Time.Compare), now.Add(-job.Lateness()))
		for _, slot := range slots {
			if catchingUp := job.CatchUp && nextSlot(job, slot).After(now); !recorded[slot.Unix()] && !catchingUp {
				owed = append(owed, slotRecord(job, slot, record.VerdictMissed, Diagnosis{Cause: record.CauseDowntime,
					Detail: "its slot has passed with no record of a run",
					Fix:    "Run `clawsup status` to see whether the daemon runs, and start the job now with `clawsup run`."}))
			}
		}
	}
	return slices.DeleteFunc(owed, func(r record.Run) bool { return recorded[r.Slot.Unix()] || r.Slot.Before(from) })
}

// Helper prepares a command of the owner's that is not a job. It is found on
// a job's PATH, and is killed with all that it started when ctx ends.
func Helper(ctx context.Context, home config.Home, argv []string, dir string) (*exec.Cmd, error) {
	installed, _ := os.ReadFile(home.PathFile()) // missing until `clawsup install`
	env := environment(os.Environ(), strings.TrimSpace(string(installed)), map[string]string{"PWD": dir})
	program, err := lookPath(argv[0], dir, env)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, program, argv[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = dir, env, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd, nil
}

// AsItStands returns a run that is marked running as interrupted, if its wrapper has died. Unlike Settle, it records nothing.
func AsItStands(run record.Run) record.Run {
	if abandoned(run) {
		run.Verdict, run.Cause, run.Fix = record.VerdictInterrupted, record.CauseCrash, fixInterrupted
		run.Detail = "it is marked running, but its process is gone"
	}
	return run
}
