package jobs

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	// forgetAfter is how long a job with no config entry is watched after its last run. It spans a monthly job.
	forgetAfter = 35 * 24 * time.Hour
	// SlowDelivery is how long a message may wait with nothing to explain it.
	SlowDelivery = 15 * time.Minute
	// lockSlack is the most that a holder gets beyond its limit. It covers ending a job.
	lockSlack = 2 * stopGrace
	// minOverrun is the least time after which a run with no timeout has gone on too long.
	minOverrun = 30 * time.Minute
)

// jobFacts is all that the watchdog knows of one job.
type jobFacts struct {
	name  string
	job   *config.Job // nil when it has no entry
	since time.Time   // when it was first configured as it is now
	// rescheduled means that the scheduler has yet to take up its entry as that is now.
	rescheduled bool
	retired     bool
	history     record.JobSummary
	// unexplainedFile is an output that no run accounts for.
	unexplainedFile string
	// falselyDelivered is a run that is marked delivered, with no finished work.
	falselyDelivered *record.Run
	// undelivered is its last run, if that has an undelivered message and no failing channel explains why.
	undelivered *record.Run
}

// faults returns what is wrong with a job. A problem can occur twice, and Tracker.Sync then takes the first.
func (j jobFacts) faults(now time.Time) []incident.Fault {
	if j.unwatched(now) {
		return nil
	}
	var found []incident.Fault
	add := func(p incident.Problem, since time.Time, detail, fix string) {
		found = append(found, incident.Fault{Problem: p, Report: incident.Report{Subject: j.name, Since: since, Detail: detail, Fix: fix}})
	}
	readLog := fmt.Sprintf("Run `clawsup logs %s` to see why.", prose.ShellQuote(j.name))
	for _, r := range slices.Backward(j.history.BadRuns) {
		if p, bad := incident.ProblemOf(r, j.job != nil); bad && (r.Verdict.Started() || j.wasRequired(r)) {
			report := incident.Report{
				Subject: j.name, State: Outcome(r), Since: r.EndedAt(), Detail: Explain(r), Fix: cmp.Or(r.Fix, readLog),
				RunID: r.ID, At: cmp.Or(r.Slot, r.StartedAt), Cause: r.Cause,
			}
			found = append(found, incident.Fault{Problem: p, Report: report})
		}
	}
	if j.unexplainedFile != "" {
		add(incident.BoundaryFail, time.Time{}, j.unexplainedFile+" was written, but no run of the job accounts for it",
			"Something does this job without `clawsup run`. Put that in front of its command, in the plist or the crontab.")
	}
	if r := j.falselyDelivered; r != nil && r.StartedAt.After(j.history.LastGood) {
		detail := fmt.Sprintf("The message of the run %s went out, though that run did no work: it is %s", r.ID, r.Verdict)
		add(incident.BoundaryFail, time.Time{}, detail, "")
	}
	if r := j.undelivered; r != nil {
		p := incident.NotificationMissing
		p.HiddenBy = append([]string{incident.ChannelDown.Code}, incident.GatewayAway...)
		switch {
		case r.DeliveryError != "":
			add(p, r.EndedAt(), "The job finished, but "+r.DeliveryError, "Change what the job writes, or its message in config.toml.")
		case r.Delivery == record.DeliveryFailed:
			add(p, r.EndedAt(), "The job finished, but there is nobody to tell",
				"Add a [[notify]] channel to config.toml, then run `clawsup notify test`.")
		case now.Sub(r.EndedAt()) > SlowDelivery:
			add(p, r.EndedAt(), "The job finished at "+prose.DateTime(r.EndedAt())+", and its message has still not been sent", "")
		}
	}
	if since, stalled := j.stalledSince(now); stalled {
		limit := j.job.OKWithin.Duration
		detail := fmt.Sprintf("It has had no good run since %s, and ok_within allows %s", prose.DateTime(since), prose.Duration(limit))
		add(incident.JobStalled, since.Add(limit), detail, "")
	}
	return found
}

// unwatched reports whether the owner has parked or retired the job, or has long stopped running it.
func (j jobFacts) unwatched(now time.Time) bool {
	if j.job != nil {
		return j.job.Parked
	}
	return j.retired || now.Sub(j.history.Last.EndedAt()) > forgetAfter && j.falselyDelivered == nil
}

// stalledSince returns since when the job has had no ok, if that is longer than its ok_within.
// A time in which it was parked does not count.
func (j jobFacts) stalledSince(now time.Time) (_ time.Time, stalled bool) {
	if j.job == nil || j.job.OKWithin.Duration == 0 {
		return time.Time{}, false
	}
	since := cmp.Or(j.history.LastSuccess, j.history.FirstRun, j.since)
	wasParked := j.history.ClearedAt.After(since)
	if wasParked {
		since = j.since
	}
	unparking := j.rescheduled && (wasParked || j.history.Runs == 0)
	return since, !since.IsZero() && !unparking && now.Sub(since) > j.job.OKWithin.Duration
}

// wasRequired reports whether a run that never started is one that the job's entry demands.
func (j jobFacts) wasRequired(r record.Run) bool {
	if r.Verdict == record.VerdictMissed {
		return j.job != nil && !j.job.Slots().IsZero()
	}
	return j.job != nil && !j.job.Optional && (!r.Slot.IsZero() || j.job.External)
}

// lockFault reports a holder that is past its limit. Only the time since awake counts.
func lockFault(h ancestry.Holder, awake, now time.Time) (incident.Fault, bool) {
	held := min(now.Sub(h.Since), now.Sub(awake))
	detail := fmt.Sprintf("%s (pid %d) has held it since %s, and should need at most %s",
		h.Purpose, h.Process.PID, prose.DateTime(h.Since), prose.Duration(h.Limit))
	report := incident.Report{Subject: h.Lock, Since: h.Since.Add(h.Limit), Detail: detail}
	return incident.Fault{Problem: incident.LockStuck, Report: report}, h.Limit > 0 && held > h.Limit+lockSlack
}

// overrunAfter is how long a run with no timeout may last before its owner is told.
func overrunAfter(history record.JobSummary) time.Duration {
	return max(minOverrun, 2*history.UsualDuration())
}

// overrunFault reports a run with no timeout that has gone on too long. Only the time since awake counts.
func overrunFault(run record.Run, history record.JobSummary, awake, now time.Time) (incident.Fault, bool) {
	limit := overrunAfter(history)
	usual := "no run of it has been ok yet"
	if history.UsualDuration() > 0 {
		usual = "it usually takes " + prose.Duration(history.UsualDuration())
	}
	report := incident.Report{
		Subject: run.Job,
		Since:   run.StartedAt.Add(limit),
		Detail:  fmt.Sprintf("The run of %s has lasted over %s, and %s", prose.DateTime(run.StartedAt), prose.Duration(limit), usual),
		Action:  "lets it run, since the job has no timeout",
		Fix: fmt.Sprintf("Run `clawsup logs %s` to see where it is. `kill %d` stops it, and a timeout would do so for you.",
			prose.ShellQuote(run.Job), run.Process.PID),
	}
	lasted := min(now.Sub(run.StartedAt), now.Sub(awake))
	return incident.Fault{Problem: incident.JobOverrun, Report: report}, run.TimeoutSeconds == 0 && lasted > limit
}
