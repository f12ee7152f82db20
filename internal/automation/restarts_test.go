package automation

import (
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// recordRestart stores a restart that stops the gateway at the given time, and has another serving half a minute later.
func (w *world) recordRestart(at time.Time, change func(*record.Restart)) {
	r := record.Restart{
		Request: record.Request{ID: "r1", Task: "new plugin"}, State: record.RestartCompleted,
		CreatedAt: at, EndedAt: at.Add(30 * time.Second),
		Starts: []record.Start{{At: at, Serving: true, StoppedAt: at.Add(3 * time.Second)}},
	}
	if change != nil {
		change(&r)
	}
	must(w.t, w.store.Update(w.t.Context(), func(tx *store.Tx) error { return tx.SaveRestart(r) }))
}

func TestRunThatARestartCutsOffIsBlamedOnIt(t *testing.T) {
	ends := func(outcome openclaw.Outcome, text string) option {
		return func(r *openclaw.CronRun, _ *openclaw.Trace) {
			r.Outcome, r.Error, r.Delivery = outcome, text, openclaw.DeliveryNone
		}
	}
	killed := ends(openclaw.OutcomeInterrupted, "cron: job interrupted by gateway restart")
	afterCrash := func(r *record.Restart) { r.Recovery, r.Starts[0].Serving = &record.Recovery{}, false }
	afterHang := func(r *record.Restart) { afterCrash(r); r.Recovery.Hung.PID = 7 }
	busy := func(r *record.Restart) { r.Starts[0].Serving, r.Starts[0].Listener.PID = false, 7 }
	const blamed, crashed = "interrupted restart", "interrupted downtime"
	for name, tt := range map[string]struct {
		stopAfter time.Duration // from the start of the run, which takes ten seconds
		change    func(*record.Restart)
		end       option
		want      string
	}{
		"killed with the gateway":    {5 * time.Second, nil, killed, blamed},
		"given up in the drain":      {5 * time.Second, nil, ends(openclaw.OutcomeError, "Gateway shutting down."), blamed},
		"begun in the drain":         {-time.Second, nil, killed, blamed},
		"killed with a hung gateway": {5 * time.Second, afterHang, killed, blamed},
		"killed with a busy gateway": {5 * time.Second, busy, killed, blamed},
		"finished in the drain":      {5 * time.Second, nil, calls(), "ok unverified"},
		"failed in the drain":        {5 * time.Second, nil, loggedOut, "failed auth auth"},
		"lost to a crash":            {5 * time.Second, afterCrash, killed, crashed},
		"a restart before it":        {-time.Minute, nil, killed, crashed},
		"a restart after it":         {time.Minute, nil, killed, crashed},
		"a restart that was refused": {5 * time.Second, func(r *record.Restart) { r.Starts = nil }, killed, crashed},
	} {
		t.Run(name, func(t *testing.T) {
			w := watching(t, "", "brief")
			w.recordRestart(w.now.Add(tt.stopAfter), tt.change)
			run := w.run("brief", tt.end)
			if verdictOf(run) != tt.want || strings.Contains(run.Detail, "restart r1 (new plugin)") != (tt.want == blamed) {
				t.Errorf("got %q, want %q: %s", verdictOf(run), tt.want, run.Detail)
			}
			if tt.want == blamed {
				w.expectSaying("run_lost_to_restart brief", "restart r1", "`openclaw cron run id-brief`")
			} else if !run.Verdict.Good() {
				w.expect("run_failed brief")
			}
			w.run("brief")
			w.expect("")
		})
	}
}

func TestSlotInARestartIsBlamedOnIt(t *testing.T) {
	for name, tt := range map[string]struct {
		stopBefore time.Duration // the slot
		nextAfter  time.Duration // the slot; when the new gateway means to run the job
		want       string
	}{
		"passed over":          {10 * time.Second, time.Hour, "run_lost_to_restart brief"},
		"left due":             {10 * time.Second, 0, "run_lost_to_restart brief"},
		"made up for":          {10 * time.Second, 2 * time.Minute, ""},
		"due after a restart":  {time.Minute, 0, "task_missed brief"},
		"due before a restart": {-10 * time.Second, 0, "task_missed brief"},
	} {
		t.Run(name, func(t *testing.T) {
			w := watching(t, "", "brief")
			slot := w.job("brief").NextAt
			w.recordRestart(slot.Add(-tt.stopBefore), nil)
			w.now, w.job("brief").NextAt = slot.Add(40*time.Second), slot.Add(tt.nextAfter)
			w.restartGateway()
			w.pass(time.Minute)
			if tt.want == "" {
				w.expect("")
				w.run("brief", onSchedule)
			}
			w.pass(10 * time.Minute)
			w.expect(tt.want)
			w.run("brief")
			w.expect("")
		})
	}
}
