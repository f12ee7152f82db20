package automation

import (
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	// longestQueue is how long a job may wait behind others before it is overdue all the same.
	longestQueue = time.Hour
	// startSlack is how far two readings of one process's start may differ.
	startSlack = 10 * time.Second
)

// noticeGone marks the jobs that the gateway no longer lists. Those that go
// while it keeps running were removed on purpose.
func (l *look) noticeGone() {
	restarted := !sameStart(l.watch.Gateway, l.generation)
	if restarted {
		l.watch.Gateway = l.generation
	}
	names := map[string]bool{}
	for id, job := range l.jobs {
		names[l.automation(id, job.Name).Name] = true
	}
	for id, a := range l.automations {
		if _, listed := l.jobs[id]; listed || names[a.Name] { // a migration may give it a new id
			a.VanishedAt = time.Time{}
		} else if a.Listed && !a.Passing && restarted {
			a.VanishedAt = l.now
		}
		if _, listed := l.jobs[id]; !listed {
			if a.Listed && (!a.Passing || !a.Enabled) { // a job that runs once goes by itself, and its last run still counts
				retire(a)
			}
			a.Listed, a.Enabled, a.Running = false, false, false
			delete(a.Troubles, incident.TaskMissed.Code)
			delete(a.Troubles, incident.AutomationStuck.Code)
			delete(a.Troubles, incident.AutomationDisabled.Code)
		}
	}
}

// sameStart goes by the process where the gateway does not name its boots.
func sameStart(a, b record.Generation) bool {
	return a.Boot == b.Boot && a.Version == b.Version && (a.Boot != "" || a.StartedAt.Sub(b.StartedAt).Abs() < startSlack)
}

// checkSchedules finds the jobs that are stuck, disabled or overdue, and a scheduler that has stopped.
func (l *look) checkSchedules(off bool) {
	wanted := 0
	for id, job := range l.jobs {
		a := l.automation(id, job.Name)
		if job.Odd != "" {
			a.Listed, a.Due = true, time.Time{}
			continue
		}
		l.checkJob(a, job)
		if job.Enabled && !job.BuiltIn {
			wanted++
		}
	}
	var overdue []*record.Automation
	settled := l.now.Sub(l.awake) >= l.cfg.Gateway.PollInterval.Duration
	for _, a := range l.sorted() {
		if _, listed := l.jobs[a.ID]; listed && l.overdue(a, settled) {
			overdue = append(overdue, a)
		} else {
			delete(a.Troubles, incident.TaskMissed.Code)
		}
	}
	switch {
	case off && wanted > 0:
		l.watch.Stopped = fmt.Sprintf("It is turned off by cron.enabled or OPENCLAW_SKIP_CRON, so %s will not run.", english.Plural(wanted, "enabled job", ""))
	case !off && len(overdue) > 1 && !l.ranSince(slices.MinFunc(overdue, func(a, b *record.Automation) int { return a.Due.Compare(b.Due) }).Due):
		l.watch.Stopped = fmt.Sprintf("%d jobs are overdue and none has run since, among them %s.", len(overdue), overdue[0].Name)
	case settled || len(overdue) == 0 && l.ranSince(l.awake):
		l.watch.Stopped = ""
	}
	for _, a := range overdue {
		trouble := record.Trouble{Since: a.Due, Fix: "Run `openclaw cron status`. To run it now: " + cronCommand("run", a.ID) + "."}
		if l.watch.Stopped == "" && !off {
			trouble.Detail = "The gateway was to run it at " + moment(a.Due) + ", and has not."
		}
		note(a, incident.TaskMissed, trouble)
	}
}

func (l *look) checkJob(a *record.Automation, job openclaw.CronJob) {
	want := l.cfg.Automation(a.ID, a.Name)
	if a.Enabled && !job.Enabled && !a.Passing {
		retire(a)
	}
	a.Due = l.due(a, job)
	a.Listed, a.Enabled, a.Passing, a.Running = true, job.Enabled, job.Once || job.BuiltIn, !job.RunningSince.IsZero()
	a.Schedule, a.NextAt, a.Models = job.Schedule, job.NextAt, l.modelsOf(job)
	if (a.Output.Pattern != want.Expect.File || a.Ledger.Pattern != want.Expect.Grows) && !a.Running {
		a.Output, a.Ledger = filesOf(want, job).Marks(l.now)
	}
	if want.Expect.Model == "" && want.Expect.Runtime == "" {
		delete(a.Troubles, incident.RuntimeMismatch.Code)
	}

	stuck := record.Trouble{Since: job.RunningSince.Add(job.Timeout)}
	_, wasStuck := a.Troubles[incident.AutomationStuck.Code]
	// After a sleep, the gateway's own timeout gets one poll to fire.
	if a.Running && l.now.Sub(stuck.Since) > want.Lateness() && (wasStuck || l.now.Sub(l.awake) >= l.cfg.Gateway.PollInterval.Duration) {
		stuck.Detail = fmt.Sprintf("It has been running since %s, and its limit is %s.", moment(job.RunningSince), prose.Duration(job.Timeout))
	} else if a.Running {
		l.busy = l.now
	}
	note(a, incident.AutomationStuck, stuck)

	disabled := record.Trouble{Since: job.DisabledAt, Fix: "Mend the cause, then run " + cronCommand("enable", a.ID) + "."}
	if job.DisabledFor != "" && !job.DisabledAt.Before(l.watch.Since) {
		disabled.Detail = "It was disabled after " + excerpt(job.DisabledFor)
	}
	note(a, incident.AutomationDisabled, disabled)
}

// due returns the earliest run that the gateway has promised and not started.
// A promise that it let pass under our eyes stands until the job next runs.
func (l *look) due(a *record.Automation, job openclaw.CronJob) time.Time {
	if !job.Enabled || !job.RunningSince.IsZero() {
		return time.Time{}
	}
	_, reported := a.Troubles[incident.TaskMissed.Code]
	watched := reported || a.Due.After(l.awake)
	ran := job.LastRunAt.After(a.Due.Add(-clockSlack)) || a.LastEnded.After(a.Due)
	if job.Regular && job.Schedule == a.Schedule && watched && a.Due.Before(l.now) && !ran {
		return a.Due
	}
	return job.NextAt
}

// overdue gives a gateway that has just started or woken, and a job that waits behind others, time to catch up.
func (l *look) overdue(a *record.Automation, settled bool) bool {
	late := l.now.Sub(a.Due) - l.cfg.Automation(a.ID, a.Name).Lateness()
	if a.Due.IsZero() || late <= 0 {
		return false
	}
	_, reported := a.Troubles[incident.TaskMissed.Code]
	idle := l.now.Sub(l.busy) >= l.cfg.Gateway.PollInterval.Duration
	return reported || settled && (idle || late > longestQueue)
}

// ranSince reports whether any job is running, or has ended a run after t.
func (l *look) ranSince(t time.Time) bool {
	return l.busy.After(t) || slices.ContainsFunc(l.sorted(), func(a *record.Automation) bool { return a.LastEnded.After(t) })
}
