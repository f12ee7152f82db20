package watch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	// evidenceLife is how long a turn or a delivery says anything of the present.
	evidenceLife = 24 * time.Hour
	// failuresInARow is how many turns must fail before a cause that may pass is an incident. The gateway has retried each.
	failuresInARow = 2
	// failuresKept bounds the failed turns that are stored.
	failuresKept = 20
)

// noteTurns takes in the turns that have ended.
func (e *agentEvidence) noteTurns(activity openclaw.Activity, now time.Time) {
	var good []record.EndedTurn
	failed := slices.Clone(e.Turns)
	for _, turn := range slices.SortedFunc(slices.Values(activity.Ended), func(a, b record.EndedTurn) int { return a.At.Compare(b.At) }) {
		switch {
		case turn.At.After(now): // the clock has been set back since
		case turn.Error == "":
			good, e.lastGoodTurn = append(good, turn), latest(e.lastGoodTurn, turn.At)
		case turn.Job != "" && turn.At.Before(e.jobsSince):
			e.oldJobFailure = turn.At
		case turn.At.After(e.TurnsSeenUntil) && now.Sub(turn.At) < evidenceLife:
			failed, e.TurnsSeenUntil = append(failed, turn), turn.At
		}
	}
	failed = slices.DeleteFunc(failed, func(f record.EndedTurn) bool {
		return slices.ContainsFunc(good, func(g record.EndedTurn) bool { return clears(g, f) })
	})
	if len(failed) == 0 {
		e.Turns, e.TurnsFailing = nil, false
		return
	}
	// A session shows only its latest turn, so the recorder may know of more.
	recorded := slices.DeleteFunc(slices.Clone(activity.Recording.FailedTurns), e.lastGoodTurn.After)
	refused := slices.ContainsFunc(failed, func(f record.EndedTurn) bool { return f.Refused })
	e.Turns = failed[max(0, len(failed)-failuresKept):]
	e.TurnsFailing = e.TurnsFailing || refused || max(len(failed), len(recorded)) >= failuresInARow
}

// clears reports whether a good turn shows that the cause of a failed one is gone. Another agent on another
// model does not, unless the failure is so old that its agent may be out of use.
func clears(good, failed record.EndedTurn) bool {
	sameAgent := good.Agent == failed.Agent || good.Agent == "" || failed.Agent == ""
	sameModel := good.Model == failed.Model && good.Model != ""
	return good.At.After(failed.At) && (sameAgent || sameModel || good.At.Sub(failed.At) > evidenceLife)
}

// mainFailure is the failed turn that best names the cause: the latest, unless that is only the gateway's cooldown.
func (e *agentEvidence) mainFailure() record.EndedTurn {
	for _, turn := range slices.Backward(e.Turns) {
		if !turn.Cooldown {
			return turn
		}
	}
	return e.Turns[len(e.Turns)-1]
}

// explainFailure says why a turn failed, and what mends that.
func explainFailure(turn record.EndedTurn) (cause, fix string) {
	switch {
	case turn.Cooldown:
		return "the model's key was refused, or has no credit", "Check the key and the credit at the provider"
	case turn.Cause == record.CauseAuth:
		return "the model's key or login is refused", "Give the gateway a new key, or run `openclaw models auth login`"
	case turn.Cause == record.CauseBilling:
		return "the model's account has no credit", "Add credit at the provider"
	case turn.Cause == record.CauseModelError && turn.Refused:
		return "the model is unknown to its provider", "Correct the model's name in the gateway's config"
	case turn.Cause == record.CauseUsageLimit:
		return "the model's rate or usage limit is reached", "Wait for the limit to reset, or set a fallback model"
	case turn.Cause == record.CauseTransient:
		return "the model is overloaded or out of reach", "Check the network and the provider, or set a fallback model"
	}
	return "its turns end in errors", "Fix what the error names"
}

func (e *agentEvidence) thinks(now time.Time) record.Ability {
	recording := e.activity.Recording
	switch {
	case e.TurnsFailing:
		cause, _ := explainFailure(e.mainFailure())
		return failing(cause, e.Turns[len(e.Turns)-1].At)
	case len(e.stuck) > 0 && e.stuck[0].progressAt.After(e.lastGoodTurn):
		return failing("a turn is stuck in "+e.stuck[0].session, e.stuck[0].progressAt)
	case len(e.Turns) > 0:
		return unknown("its latest turn failed, for a reason that may pass", e.Turns[0].At)
	case e.oldJobFailure.After(e.lastGoodTurn):
		return unknown("its latest turn failed before clawsup began to watch", e.oldJobFailure)
	case recording.ModelFailed.After(latest(recording.ModelAnswered, e.lastGoodTurn)):
		return unknown("its latest call to the model failed", recording.ModelFailed)
	case e.lastGoodTurn.IsZero():
		return unknown("no turn has been seen yet", time.Time{})
	case now.Sub(e.lastGoodTurn) > evidenceLife:
		return unknown("its last good turn was long ago", e.lastGoodTurn)
	}
	return ok("its latest turn ended well", e.lastGoodTurn)
}

// turnsReport describes the failed turns, of which there is at least one.
func (e *agentEvidence) turnsReport() incident.Report {
	turn := e.mainFailure()
	cause, fix := explainFailure(turn)
	if turn.Model != "" {
		cause += " (" + turn.Model + ")"
	}
	lines := []string{prose.Sentence(cause), "The gateway says: " + prose.Truncate(prose.OneLine(turn.Error), 300)}
	var jobs []string
	for _, failed := range e.Turns {
		if failed.Job != "" && !slices.Contains(jobs, failed.Job) {
			jobs = append(jobs, failed.Job)
		}
	}
	if jobs != nil {
		lines = append(lines, fmt.Sprintf("That is why %s failed.", english.OxfordWordSeries(jobs, "and")))
	}
	return incident.Report{
		Subject: subjectAgent, Since: e.Turns[0].At, State: cmp.Or(string(turn.Cause), "other"), Detail: strings.Join(lines, "\n"),
		Action: noRestart, Fix: fix + ". Then write to the agent: one good answer ends this alert.",
	}
}
