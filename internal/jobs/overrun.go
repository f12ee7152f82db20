package jobs

import (
	"fmt"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// longRun is the least time after which a run with no timeout has gone on too long.
const longRun = 30 * time.Minute

// overrunAfter is how long a run with no timeout may last before its owner is told.
func overrunAfter(history record.JobSummary) time.Duration {
	return max(longRun, 2*history.Usual())
}

// EarliestStart is how early a run of the job can be taken to have started, if it reaches past a moment.
// running holds the job's own runs that have not ended.
func EarliestStart(job config.Job, history record.JobSummary, running []record.Run, past time.Time) time.Time {
	longest := max(job.Timeout.Duration, longRun, history.Worst(), history.LastEnded.Sub(history.LastStarted))
	earliest := past.Add(-longest)
	for _, run := range running {
		if run.StartedAt.Before(earliest) {
			earliest = run.StartedAt
		}
	}
	return earliest
}

// overrunFault reports a run with no timeout that has gone on too long. Time before awake was spent asleep, and does not count.
func overrunFault(run record.Run, history record.JobSummary, awake, now time.Time) (incident.Fault, bool) {
	limit := overrunAfter(history)
	usual := "no run of it has been ok yet"
	if history.Usual() > 0 {
		usual = "it usually takes " + prose.Duration(history.Usual())
	}
	report := incident.Report{
		Subject: run.Job,
		Since:   run.StartedAt.Add(limit),
		Detail:  fmt.Sprintf("The run of %s has lasted over %s, and %s", moment(run.StartedAt), prose.Duration(limit), usual),
		Action:  "lets it run, since the job has no timeout",
		Fix: fmt.Sprintf("Run `clawsup logs %s` to see where it is. `kill %d` stops it, and a timeout would do so for you.",
			shellWord(run.Job), run.Process.PID),
	}
	lasted := min(now.Sub(run.StartedAt), now.Sub(awake))
	return incident.Fault{Problem: incident.JobOverrun, Report: report}, run.TimeoutSeconds == 0 && lasted > limit
}
