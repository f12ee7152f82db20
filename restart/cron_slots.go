package restart

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/openclaw"
)

const (
	// slotWindow is about how long a restart keeps the gateway down. It runs a slot
	// that falls in that time two minutes after its start, or never if it skips missed jobs.
	slotWindow = 30 * time.Second
	// slotGrace is how late the gateway may be in beginning a run.
	slotGrace = 5 * time.Second
	// runSetup is how long a run may take to begin its turn. A drain fails a run that has not, and waits for one that has.
	runSetup = 20 * time.Second
	slotPoll = 250 * time.Millisecond
)

// slot is one run of one of the gateway's cron jobs.
type slot struct {
	jobID string
	at    time.Time
}

// awaitCronSlots waits until the runs that are due within slotWindow have ended or are well under way, and returns
// the names of their jobs. Slots that come into the window meanwhile are not waited for, or it might never end.
func awaitCronSlots(ctx context.Context, conn Conn) (names []string) {
	ctx, cancel := context.WithTimeout(ctx, slotWindow+slotGrace+runSetup)
	defer cancel()
	var slots []slot
	for _, job := range readCronJobs(ctx, conn) {
		s := slot{job.ID, cmp.Or(job.RunningSince, job.NextAt)}
		if !job.BuiltIn && time.Until(s.at) <= slotWindow && s.atRisk(job, time.Now()) {
			slots, names = append(slots, s), append(names, job.Name)
		}
	}
	if len(slots) == 0 {
		return nil
	}
	if off, _ := conn.SchedulerOff(ctx); off { // in doubt it runs
		return nil
	}
	for len(slots) > 0 && loop.Delay(ctx, slotPoll) == nil {
		jobs := readCronJobs(ctx, conn)
		slots = slices.DeleteFunc(slots, func(s slot) bool {
			return !slices.ContainsFunc(jobs, func(job openclaw.CronJob) bool { return s.atRisk(job, time.Now()) })
		})
	}
	return names
}

// atRisk reports whether job shows that a stop now would cost this slot.
func (s slot) atRisk(job openclaw.CronJob, now time.Time) bool {
	switch {
	case job.ID != s.jobID:
		return false
	case !job.RunningSince.IsZero():
		return job.RunningSince.Sub(s.at) <= slotGrace && now.Sub(job.RunningSince) < runSetup
	}
	return job.Enabled && job.NextAt.Equal(s.at) && now.Sub(s.at) <= slotGrace
}

// readCronJobs returns none if the gateway does not say at once. That is when a restart is wanted most.
func readCronJobs(ctx context.Context, conn Conn) []openclaw.CronJob {
	ctx, cancel := context.WithTimeout(ctx, slotGrace)
	defer cancel()
	jobs, _ := conn.CronJobs(ctx)
	return jobs
}
