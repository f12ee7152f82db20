package jobs

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	// forgetAfter is how long a job with no config entry is watched after its last run. It spans a monthly job.
	forgetAfter = 35 * 24 * time.Hour
	// slowDelivery is how long a message may wait with nothing to explain it.
	slowDelivery = 15 * time.Minute
	// lockSlack is the most that a holder gets beyond its limit. It covers ending a job.
	lockSlack = 2 * stopGrace
)

// jobFacts is all that the watchdog knows of one job.
type jobFacts struct {
	name    string
	job     *config.Job // nil when it has no entry
	since   time.Time   // when it was first configured as it is now
	history record.JobSummary
	// stray is an output that no run accounts for.
	stray string
	// unearned is a run that is marked delivered, with no finished work.
	unearned *record.Run
	// undelivered is its last run, if that still owes its message and no failing channel explains why.
	undelivered *record.Run
}

// faults returns what is wrong with a job, with each problem at most once.
func (j jobFacts) faults(now time.Time) []incident.Fault {
	if j.job == nil && now.Sub(j.history.Last.EndedAt()) > forgetAfter && j.unearned == nil {
		return nil
	}
	var found []incident.Fault
	add := func(p incident.Problem, since time.Time, detail, fix string) {
		if !slices.ContainsFunc(found, func(f incident.Fault) bool { return f.Problem.Code == p.Code }) {
			found = append(found, incident.Fault{Problem: p, Report: incident.Report{Subject: j.name, Since: since, Detail: detail, Fix: fix}})
		}
	}
	readLog := fmt.Sprintf("Run `clawsup logs %s` to see what it printed.", shellWord(j.name))
	for _, r := range slices.Backward(j.history.Troubles) {
		if p, bad := incident.ProblemOf(r, j.job != nil); bad && (r.Verdict.Started() || j.wasRequired(r)) {
			add(p, r.EndedAt(), fmt.Sprintf("%s at %s: %s", Outcome(r), moment(r.StartedAt), r.Detail), cmp.Or(r.Fix, readLog))
		}
	}
	if j.stray != "" {
		add(incident.BoundaryFail, time.Time{}, j.stray+" was written, but no run of the job accounts for it",
			"Something does this job without `clawsup run`. Put that in front of its command, in the plist or the crontab.")
	}
	if r := j.unearned; r != nil && r.StartedAt.After(j.history.LastGood) {
		add(incident.BoundaryFail, time.Time{}, fmt.Sprintf("Run %s is marked delivered, but it has no finished work: it is %s", r.ID, r.Verdict), "")
	}
	if r := j.undelivered; r != nil {
		p := incident.NotificationMissing
		p.HiddenBy = append([]string{incident.ChannelDown.Code}, incident.GatewayAway...)
		switch {
		case r.Delivery == record.DeliveryFailed:
			add(p, r.EndedAt(), "The job finished, but there is nobody to tell", "Add a [[notify]] channel to config.toml, then run `clawsup notify test`.")
		case now.Sub(r.EndedAt()) > slowDelivery:
			add(p, r.EndedAt(), fmt.Sprintf("The job finished at %s, and its message has still not been sent", moment(r.EndedAt())), "")
		}
	}
	if j.job != nil && j.job.OKWithin.Duration > 0 {
		last, limit := cmp.Or(j.history.LastSuccess, j.history.FirstRun, j.since), j.job.OKWithin.Duration
		if !last.IsZero() && now.Sub(last) > limit {
			add(incident.JobStalled, last.Add(limit), fmt.Sprintf("No run has been ok since %s, and its ok_within is %s", moment(last), prose.Duration(limit)), "")
		}
	}
	return found
}

// wasRequired reports whether a run that never started is one that the job's entry demands.
func (j jobFacts) wasRequired(r record.Run) bool {
	if r.Verdict == record.VerdictMissed {
		return j.job != nil && !j.job.Slots().IsZero()
	}
	return j.job != nil && !j.job.Optional && (!r.Slot.IsZero() || j.job.External)
}

// lockFault reports a holder that is past its limit. Time before awake was spent asleep, and does not count.
func lockFault(h ancestry.Holder, awake, now time.Time) (incident.Fault, bool) {
	held := min(now.Sub(h.Since), now.Sub(awake))
	return incident.Fault{Problem: incident.LockStuck, Report: incident.Report{Subject: h.Lock, Since: h.Since.Add(h.Limit),
		Detail: fmt.Sprintf("%s (pid %d) has held it since %s, and should need at most %s", h.Purpose, h.Process.PID, moment(h.Since), prose.Duration(h.Limit)),
	}}, h.Limit > 0 && held > h.Limit+lockSlack
}

// shellWord quotes a name so that a command with it can be pasted.
func shellWord(name string) string {
	if quoted, err := syntax.Quote(name, syntax.LangBash); err == nil {
		return quoted
	}
	return name
}
