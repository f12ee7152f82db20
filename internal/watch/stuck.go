package watch

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

// stuckTurn is a conversation whose turn makes no progress.
type stuckTurn struct {
	session    string
	progressAt time.Time
}

// noteProgress follows the running turns. Trying the model again is not progress, although the gateway counts it as a new start.
func (e *agentEvidence) noteProgress(activity openclaw.Activity, stuckAfter time.Duration, now time.Time) {
	before := e.progress
	e.progress, e.stuck = map[string]time.Time{}, nil
	for _, turn := range activity.Running {
		// At first sight the ledger may not have the turn's start yet.
		at := latest(cmp.Or(before[turn.Session], turn.TriedAt, now), turn.LastStep)
		switch inLedger := !turn.LastStep.IsZero(); {
		case !inLedger && !activity.Recording.Detailed:
			at = now // progress could not be seen
		case !inLedger, progressIsItsOwn(activity):
			at = latest(at, activity.Recording.Progress)
		}
		e.progress[turn.Session] = at
		if now.Sub(latest(at, e.wokeAt)) >= stuckAfter {
			e.stuck = append(e.stuck, stuckTurn{turn.Session, at})
		}
	}
	slices.SortFunc(e.stuck, func(a, b stuckTurn) int { return b.progressAt.Compare(a.progressAt) })
}

// progressIsItsOwn reports whether the recorder's latest progress, which names no conversation, can only be that of the running turn.
func progressIsItsOwn(activity openclaw.Activity) bool {
	endedSince := func(turn record.EndedTurn) bool { return turn.At.After(activity.Recording.Progress.Add(-time.Second)) }
	return len(activity.Running) == 1 && !activity.JobRunning && !slices.ContainsFunc(activity.Ended, endedSince)
}

func (e *agentEvidence) followed() []string { return slices.Sorted(maps.Keys(e.progress)) }

func (e *agentEvidence) stuckSnapshot() incident.Snapshot {
	snapshot := incident.Snapshot{Code: incident.ConversationStuck.Code}
	for _, turn := range e.stuck {
		snapshot.Faults = append(snapshot.Faults, incident.Fault{Problem: incident.ConversationStuck, Report: incident.Report{
			Subject: turn.session, Since: turn.progressAt, Action: "leaves the turn running",
			Detail: "In " + turn.session + ", the model does not answer and no tool is at work. Later messages in that chat have to wait.",
		}})
	}
	return snapshot
}
