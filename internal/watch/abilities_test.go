package watch

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

// minute is a moment in a test of the agent's evidence.
func minute(n int) time.Time { return time.Date(2026, 3, 1, 12, n, 0, 0, time.UTC) }

func goodTurn(at int) record.EndedTurn {
	return record.EndedTurn{At: minute(at), Agent: "main", Model: "mock/primary"}
}

func failedTurn(at int, cause record.Cause) record.EndedTurn {
	turn := goodTurn(at)
	turn.Error, turn.Cause = "it failed", cause
	turn.Refused = cause == record.CauseAuth || cause == record.CauseBilling
	return turn
}

func byAgent(turn record.EndedTurn, agent, model string) record.EndedTurn {
	turn.Agent, turn.Model = agent, model
	return turn
}

func TestWhetherTheAgentThinks(t *testing.T) {
	type turns = []record.EndedTurn
	refused, overloaded := failedTurn(2, record.CauseAuth), failedTurn(2, record.CauseTransient)
	for name, tt := range map[string]struct {
		polls []turns
		want  string // after each poll
	}{
		"no turn":                       {[]turns{nil}, "unknown"},
		"a good turn":                   {[]turns{{goodTurn(1)}, nil}, "ok ok"},
		"a good turn two days ago":      {[]turns{{goodTurn(-2880)}}, "unknown"},
		"a refusal, then a good turn":   {[]turns{{goodTurn(1), refused}, nil, {goodTurn(1)}, {goodTurn(3)}}, "failing failing failing ok"},
		"a refusal that is over":        {[]turns{{refused, goodTurn(3)}, {refused}}, "ok ok"},
		"a refusal two days ago":        {[]turns{{failedTurn(-2880, record.CauseAuth)}}, "unknown"},
		"one overload, seen twice":      {[]turns{{goodTurn(1), overloaded}, {overloaded}, {goodTurn(3)}}, "unknown unknown ok"},
		"two overloads":                 {[]turns{{overloaded}, {failedTurn(3, record.CauseTransient)}}, "unknown failing"},
		"a good turn between overloads": {[]turns{{overloaded, goodTurn(3)}, {failedTurn(4, record.CauseTransient)}}, "ok unknown"},
		"another agent and model works": {[]turns{{refused}, {byAgent(goodTurn(3), "work", "other/model")}}, "failing failing"},
		"another agent, the same model": {[]turns{{refused}, {byAgent(goodTurn(3), "work", "mock/primary")}}, "failing ok"},
		"the model has been replaced":   {[]turns{{refused}, {byAgent(goodTurn(3), "main", "other/model")}}, "failing ok"},
		"a good turn from the future":   {[]turns{{refused, goodTurn(500)}}, "failing"},
	} {
		t.Run(name, func(t *testing.T) {
			var e agentEvidence
			var got []string
			for _, ended := range tt.polls {
				e.noteTurns(openclaw.Activity{Ended: ended}, minute(10))
				got = append(got, string(e.thinks(minute(10)).State))
			}
			if strings.Join(got, " ") != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestRecorderCountsTheFailedTurnsThatASessionHasForgotten(t *testing.T) {
	var e agentEvidence
	activity := openclaw.Activity{Ended: []record.EndedTurn{failedTurn(3, record.CauseTransient)}}
	activity.Recording.FailedTurns = []time.Time{minute(2), minute(3)}
	e.noteTurns(activity, minute(4))
	e = agentEvidence{AgentFaults: e.AgentFaults} // both clawsup and the gateway restart
	e.noteTurns(openclaw.Activity{}, minute(5))
	if got := e.thinks(minute(5)); got.State != record.AbilityFailing {
		t.Errorf("got %+v", got)
	}
}

func TestCooldownDoesNotChangeTheCause(t *testing.T) {
	cooldown := failedTurn(3, record.CauseAuth)
	cooldown.Cooldown = true
	var e agentEvidence
	e.noteTurns(openclaw.Activity{Ended: []record.EndedTurn{failedTurn(2, record.CauseBilling), cooldown}}, minute(4))
	if report := e.turnsReport(); report.State != "billing" || !strings.Contains(report.Fix, "Add credit") {
		t.Errorf("got %+v", report)
	}
}

func TestUnreadableRecordsAreNeitherOKNorACure(t *testing.T) {
	for want, turn := range map[record.AbilityState]record.EndedTurn{
		record.AbilityUnknown: goodTurn(1), record.AbilityFailing: failedTurn(1, record.CauseAuth),
	} {
		e := agentEvidence{readErr: errors.New("the database is damaged")}
		e.noteTurns(openclaw.Activity{Ended: []record.EndedTurn{turn}}, minute(2))
		if got := e.judge(minute(2)).agentStatus(selfReport{}, record.Health{}).Thinks.State; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestGoodTurnStillCountsAfterTheClockIsSetBack(t *testing.T) {
	var e agentEvidence
	e.noteTurns(openclaw.Activity{Ended: []record.EndedTurn{failedTurn(600, record.CauseAuth)}}, minute(601))
	e.followClock(minute(1))
	e.noteTurns(openclaw.Activity{Ended: []record.EndedTurn{goodTurn(2)}}, minute(3))
	if got := e.thinks(minute(3)); got.State != record.AbilityOK {
		t.Errorf("got %+v", got)
	}
}

func TestWhichTurnIsStuck(t *testing.T) {
	// Each turn begins at minute 0, and is looked at then and at minute 20.
	for name, tt := range map[string]struct {
		ledger, recorder bool
		later            func(*openclaw.Activity, *agentEvidence)
		want             bool
	}{
		"nothing happens":          {true, true, func(*openclaw.Activity, *agentEvidence) {}, true},
		"with only the ledger":     {true, false, func(*openclaw.Activity, *agentEvidence) {}, true},
		"with only the recorder":   {false, true, func(*openclaw.Activity, *agentEvidence) {}, true},
		"with neither":             {false, false, func(*openclaw.Activity, *agentEvidence) {}, false},
		"it tries the model again": {true, true, func(a *openclaw.Activity, _ *agentEvidence) { a.Running[0].TriedAt = minute(19) }, true},
		"it calls a tool":          {true, true, func(a *openclaw.Activity, _ *agentEvidence) { a.Running[0].LastStep = minute(9) }, false},
		"the model answers it":     {true, true, func(a *openclaw.Activity, _ *agentEvidence) { a.Recording.Progress = minute(9) }, false},
		"it ends":                  {true, true, func(a *openclaw.Activity, _ *agentEvidence) { a.Running = nil }, false},
		"the machine has slept":    {true, true, func(_ *openclaw.Activity, e *agentEvidence) { e.wokeAt = minute(19) }, false},
		"the model answers another": {true, true, func(a *openclaw.Activity, _ *agentEvidence) {
			a.Recording.Progress, a.Ended = minute(9), []record.EndedTurn{goodTurn(9)}
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			activity := openclaw.Activity{Running: []openclaw.RunningTurn{{Session: "main", TriedAt: minute(0)}}}
			activity.Recording.Detailed = tt.recorder
			if tt.ledger {
				activity.Running[0].LastStep = minute(0)
			}
			var e agentEvidence
			e.noteProgress(activity, 15*time.Minute, minute(0))
			tt.later(&activity, &e)
			e.noteProgress(activity, 15*time.Minute, minute(20))
			if got := len(e.stuckSnapshot().Faults) > 0; got != tt.want {
				t.Errorf("stuck is %v", got)
			}
		})
	}
}

func TestWhetherTheAgentAnswers(t *testing.T) {
	type recordings = []openclaw.Recording
	refusedReply := openclaw.Recording{Delivered: minute(1), DeliveryFailed: minute(2), ReplyFailed: minute(2)}
	for name, tt := range map[string]struct {
		polls recordings
		want  string
	}{
		"no delivery":                        {recordings{{}}, "unknown"},
		"a delivery, then a new gateway":     {recordings{{Delivered: minute(1)}, {}}, "ok ok"},
		"a refused reply, and a new gateway": {recordings{refusedReply, {}, {Delivered: minute(3)}}, "failing failing ok"},
		"a job names a wrong chat":           {recordings{{Delivered: minute(1), DeliveryFailed: minute(2)}}, "unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			var e agentEvidence
			var got []string
			for _, recording := range tt.polls {
				e.noteDeliveries(openclaw.Activity{Recording: recording}, openclaw.Summary{}, minute(10))
				got = append(got, string(e.answers(minute(10)).State))
			}
			if strings.Join(got, " ") != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestDeadLettersAreALossUntilAMessageGetsThrough(t *testing.T) {
	var e agentEvidence
	for n, step := range []struct {
		count, oldest, handled int
		want                   bool
	}{
		{1, -2880, -1, false}, // from long before
		{2, -2880, 0, true},
		{2, -2880, 0, true},
		{2, -2880, 3, false},
		{3, -2880, 3, true},
		{0, 0, 3, false}, // resubmitted
		{1, 6, 6, true},  // told, although another got through
	} {
		activity := openclaw.Activity{Recording: openclaw.Recording{Handled: minute(step.handled)}}
		queue := openclaw.Backlog{Channel: "telegram", Count: step.count, Oldest: minute(step.oldest)}
		e.noteInbound(activity, openclaw.Summary{DeadLetters: []openclaw.Backlog{queue}}, minute(n))
		if lost := e.inbound().State == record.AbilityFailing; lost != step.want {
			t.Errorf("at step %d, lost is %v", n, lost)
		}
	}
}

func TestWhetherTheAgentHears(t *testing.T) {
	connected, connecting := record.ChannelState{Name: "telegram", Connected: true}, record.ChannelState{Name: "slack"}
	type channels = []record.ChannelState
	for name, tt := range map[string]struct {
		channels  channels
		graceOver bool
		inbound   record.AbilityState
		want      record.AbilityState
	}{
		"connected":        {channels{connected}, true, record.AbilityUnknown, record.AbilityOK},
		"no channel":       {nil, true, record.AbilityUnknown, record.AbilityUnknown},
		"still connecting": {channels{connected, connecting}, false, record.AbilityUnknown, record.AbilityUnknown},
		"never connected":  {channels{connected, connecting}, true, record.AbilityUnknown, record.AbilityFailing},
		"refused at once":  {channels{{Name: "telegram", Refused: true}}, false, record.AbilityUnknown, record.AbilityFailing},
		"losing messages":  {channels{connected}, true, record.AbilityFailing, record.AbilityFailing},
	} {
		self := selfReport{at: minute(0), channels: tt.channels}
		self.markOverdue(tt.graceOver)
		if got := hears(self, record.Health{}, record.Ability{State: tt.inbound}); got.State != tt.want {
			t.Errorf("%s: got %+v, want %s", name, got, tt.want)
		}
	}
}
