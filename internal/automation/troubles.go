package automation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/jobs"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	// A job has gone silent after quietRuns in a row, if it spoke in at least
	// nine in ten of its baselineRuns before, of which it must have had minBaselineRuns.
	quietRuns       = 3
	baselineRuns    = 20
	minBaselineRuns = 5
	// endingsKept is how many of a job's turns count towards a cluster of empty results.
	endingsKept = 5
	// clockSlack is how early the gateway's timer may fire.
	clockSlack = 2 * time.Second
)

// trackRun updates what is remembered of a job with its next run.
func trackRun(a *record.Automation, f facts, run record.Run) {
	a.LastEnded, a.Odd = f.row.EndedAt, f.row.Odd
	if run.Delivery == record.DeliveryDelivered {
		a.LastDelivered = f.row.EndedAt
	}
	if run.Verdict == record.VerdictOK && run.Delivery == record.DeliveryNone { // it is no longer set to deliver
		dropUnaddressedReplies(a)
	}
	trackVerdict(a, run)
	trackSilence(a, run)
	trackFiring(a, f)
	if f.row.Tokens != nil || run.Verdict.Good() { // a model really answered
		trackAttribution(a, f, run)
	}
	if f.row.Session != "" {
		ending := record.Ending{Runtime: f.trace.Runtime, Boundary: run.Attribution.Boundary, Empty: run.Cause == record.CauseEmptyResult}
		if ending.Empty {
			ending.Remedy = f.remedy
		}
		a.Recent = keepLast(append(a.Recent, ending), endingsKept)
	}
}

func keepLast[T any](list []T, n int) []T { return list[max(0, len(list)-n):] }

// trackVerdict keeps the trouble of each kind of bad run until the next good one.
func trackVerdict(a *record.Automation, run record.Run) {
	if run.Verdict.Good() {
		for _, p := range []incident.Problem{incident.RunFailed, incident.ZeroWork, incident.OutputMissing} {
			delete(a.Troubles, p.Code)
		}
	}
	// What cannot be read is one incident for all jobs, which a.Odd raises.
	if problem, bad := incident.ProblemOf(run, false); bad && run.Verdict != record.VerdictUnknown {
		setTrouble(a, problem, record.Trouble{Since: run.EndedAt(), Detail: jobs.DescribeRun(run), Fix: run.Fix})
	}
}

func trackSilence(a *record.Automation, run record.Run) {
	switch run.Verdict {
	case record.VerdictHold:
		a.Quiet++
	case record.VerdictOK:
		a.Spoke = keepLast(slices.Concat(a.Spoke, make([]bool, min(a.Quiet, baselineRuns)), []bool{true}), baselineRuns)
		a.Quiet = 0
	default:
		return
	}
	spoke := 0
	for _, did := range a.Spoke {
		if did {
			spoke++
		}
	}
	trouble := record.Trouble{Since: run.EndedAt()}
	if a.Quiet >= quietRuns && len(a.Spoke) >= minBaselineRuns && spoke*10 >= len(a.Spoke)*9 {
		trouble.Detail = fmt.Sprintf("It has said nothing for %d runs in a row. Before that it spoke in %d of %d.",
			a.Quiet, spoke, len(a.Spoke))
	}
	setTrouble(a, incident.AutomationSilent, trouble)
}

// trackFiring compares a scheduled run with the one before. A run by hand, and a retry after an error, are intended.
func trackFiring(a *record.Automation, f facts) {
	if f.row.Manual {
		return
	}
	before, now := a.Fired, record.Firing{At: f.row.StartedAt, NextAt: f.row.NextAt, Schedule: f.job.Schedule}
	a.Fired = now
	if f.row.Outcome != openclaw.OutcomeOK {
		a.Fired = record.Firing{}
	}
	trouble := record.Trouble{Since: f.row.EndedAt}
	if f.job.Regular && before.Schedule == now.Schedule && sameSlot(before, now, f.job.Interval) {
		trouble.Detail = fmt.Sprintf("It ran at %s and again %s later, before its next slot.",
			jobs.FormatTime(before.At), prose.Duration(now.At.Sub(before.At)))
	}
	setTrouble(a, incident.AutomationFiredTwice, trouble)
}

func sameSlot(first, second record.Firing, interval time.Duration) bool {
	if first.NextAt.After(first.At) && !first.NextAt.After(second.At.Add(clockSlack)) {
		return false // the next slot had come
	}
	if interval > 0 {
		return second.At.Sub(first.At) < interval/2
	}
	return second.At.Sub(first.At) < time.Minute || !first.NextAt.IsZero() && first.NextAt.Equal(second.NextAt)
}

// trackAttribution leaves a trouble as it is when the gateway does not say enough to confirm or clear it.
func trackAttribution(a *record.Automation, f facts, run record.Run) {
	answered, expect := f.answeredBy(), f.want.Expect
	pinned, pinKnown := f.catalog.Answered(expect.Model, answered)
	if fallback := run.Attribution.FallbackUsed; fallback != nil {
		trouble := record.Trouble{Since: run.EndedAt()}
		if *fallback && !pinned {
			spent := "an unknown number of"
			if f.row.Tokens != nil {
				spent = humanize.Comma(int64(*f.row.Tokens))
			}
			trouble.Detail = fmt.Sprintf("The run of %s was answered by %s instead of %s, and spent %s tokens.",
				jobs.FormatTime(run.StartedAt), answered, f.models[0], spent)
		}
		setTrouble(a, incident.ModelFallback, trouble)
	}
	var wrong []string
	if pinKnown && !pinned {
		wrong = append(wrong, fmt.Sprintf("the model %s instead of %s", answered, expect.Model))
	}
	if expect.Runtime != "" && f.trace.Runtime != "" && !openclaw.SameRuntime(f.trace.Runtime, expect.Runtime) {
		wrong = append(wrong, fmt.Sprintf("the runtime %s instead of %s", f.trace.Runtime, expect.Runtime))
	}
	switch {
	case wrong != nil:
		detail := fmt.Sprintf("The run of %s used %s.", jobs.FormatTime(run.StartedAt), strings.Join(wrong, ", and "))
		setTrouble(a, incident.RuntimeMismatch, record.Trouble{Since: run.EndedAt(), Detail: detail})
	case (expect.Model == "" || pinKnown) && (expect.Runtime == "" || f.trace.Runtime != ""):
		delete(a.Troubles, incident.RuntimeMismatch.Code)
	}
}
