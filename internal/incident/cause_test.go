package incident

import (
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

func TestUpgradeRepeatsNoAlert(t *testing.T) {
	for name, old := range map[string]Report{
		"the owner in place of a state": {Subject: "brief", State: "job"},
		"no state":                      {Subject: "brief", Owner: "job"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			fails := func(state string) {
				w.sync(Snapshot{Owner: "job", Faults: []Fault{{RunFailed, Report{Subject: "brief", State: state}}}})
			}
			w.set(RunFailed, true, old)
			w.wantSent("alert run_failed")
			fails("failed (auth)")
			fails("failed (auth)")
			w.wantSent("")
			fails("timeout")
			w.wantSent("alert run_failed")
			w.sync(Snapshot{Owner: "job"})
			w.wantSent("recovery run_failed")
		})
	}
}

func TestReplacedIncidentEndsUnannounced(t *testing.T) {
	codes := []string{GatewayDown.Code, GatewayHung.Code, CrashLoop.Code}
	for name, tt := range map[string]struct {
		first, second Problem
		states        [2]string
		want          string
	}{
		"the same cause":            {GatewayDown, CrashLoop, [2]string{"", ""}, ""},
		"another cause":             {GatewayDown, GatewayHung, [2]string{"", "hung"}, "alert gateway_hung"},
		"one that the first hid":    {GatewayHung, GatewayDown, [2]string{"hung", ""}, "alert gateway_down"},
		"one that is not on a list": {PortTaken, CrashLoop, [2]string{"", ""}, "alert crash_loop"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.set(tt.first, true, Report{Subject: "gateway", State: tt.states[0]})
			w.wantSent("alert " + tt.first.Code)
			w.set(tt.second, true, Report{Subject: "gateway", State: tt.states[1], Replaces: codes})
			w.pass(time.Hour)
			w.wantSent(tt.want)
			w.resolve(tt.second)
			w.wantSent("recovery " + tt.second.Code)
			if open := must(w.store.OpenIncidents(w.Context())); (len(open) > 0) != (tt.first.Code == PortTaken.Code) {
				t.Errorf("the open incidents are %+v", open)
			}
		})
	}
}

func TestTurnsThatFailAgainAreANewIncidentOnlyForANewCause(t *testing.T) {
	for cause, want := range map[string]string{"auth": "alert turns_failing", "billing": "alert turns_failing, recovery turns_failing"} {
		w := newWorld(t)
		w.set(TurnsFailing, true, Report{Subject: "gateway", State: "auth"})
		w.resolve(TurnsFailing)
		w.wantSent("alert turns_failing, recovery turns_failing")
		w.set(TurnsFailing, true, Report{Subject: "gateway", State: cause})
		w.resolve(TurnsFailing)
		w.wantSent(want)
	}
}

func TestWhatWasCalledResolvedIsToldAgain(t *testing.T) {
	w := newWorld(t)
	w.raise(GatewayDown)
	w.resolve(GatewayDown)
	w.set(CrashLoop, true, Report{Subject: "gateway", Replaces: []string{GatewayDown.Code}})
	w.wantSent("alert gateway_down, recovery gateway_down, alert crash_loop")
}

func TestHeldNoticeKeepsAReturnQuiet(t *testing.T) {
	for _, returns := range []bool{false, true} {
		w := newWorld(t)
		w.raise(GatewayDown)
		w.set(GatewayDown, false, Report{Subject: "gateway", NoticeAt: w.now.Add(time.Minute)})
		w.pass(time.Minute - time.Second)
		w.wantSent("alert gateway_down")
		if state := w.history()[0].State; state != record.IncidentResolved {
			t.Errorf("the incident is %s", state)
		}
		want := "recovery gateway_down"
		if returns {
			w.raise(GatewayDown)
			want = ""
		}
		w.pass(time.Second)
		w.wantSent(want)
	}
}

func TestEndWithSomethingStillWrongIsNotCalledResolved(t *testing.T) {
	w := newWorld(t)
	w.raise(CrashLoop)
	w.set(CrashLoop, false, Report{Subject: "gateway", Remaining: "Telegram is still off.", NoticeAt: w.now.Add(time.Minute)})
	notice := w.wantSent("alert crash_loop, recovery crash_loop")[1].Text
	if strings.Contains(notice, "Resolved") || !strings.Contains(notice, "Telegram is still off.") {
		t.Errorf("the notice is %q", notice)
	}
}
