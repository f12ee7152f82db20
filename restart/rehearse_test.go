package restart

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

func TestARehearsalRefusesOnlyWhatFailsTwiceAlikeWhileTheRunningConfigStarts(t *testing.T) {
	ready, hooks, other := record.TrialResult{}, record.TrialResult{Complaint: "no token"}, record.TrialResult{Complaint: "odd"}
	slow := record.TrialResult{Doubt: "too slow"}
	const completed = "completed: validate rehearse checkpoint announce restart verify resume; [stop restart wake]; new"
	for _, tt := range []struct {
		name                        string
		trials                      []record.TrialResult
		wantTried, wantDetail, want string
	}{
		{"it starts", nil, "new", "a trial gateway started", completed},
		{"twice alike", []record.TrialResult{hooks, ready, hooks}, "new old new", "no token", "refused: validate rehearse!; []; old"},
		{"once", []record.TrialResult{hooks, ready, ready}, "new old new", "a trial gateway started", completed},
		{"twice, not alike", []record.TrialResult{hooks, ready, other}, "new old new", "skipped: it failed twice", completed},
		{"then too slow", []record.TrialResult{hooks, ready, slow}, "new old new", "skipped: it failed twice", completed},
		{"the running one too", []record.TrialResult{hooks, hooks}, "new old", "skipped: it failed (no token), but", completed},
		{"in doubt", []record.TrialResult{slow}, "new", "skipped: too slow", completed},
	} {
		withFixture(t, tt.name, func(t *testing.T, f *fixture) {
			f.gateway.trials = tt.trials
			f.submit("new")
			f.run(t.Context(), f.newManager())
			tried, detail := strings.Join(f.gateway.tried, " "), f.stored().Steps[1].Detail
			if got := f.summary(); got != tt.want || tried != tt.wantTried || !strings.Contains(detail, tt.wantDetail) {
				t.Errorf("got  %s after %q (%s)\nwant %s after %q (%s)", got, tried, detail, tt.want, tt.wantTried, tt.wantDetail)
			}
		})
	}
}

func TestOnlyAChangeIsRehearsed(t *testing.T) {
	for _, tt := range []struct {
		name    string
		change  func(*fixture, *record.Request)
		wantRun bool
	}{
		{"nothing", func(*fixture, *record.Request) {}, false},
		{"an edit", func(f *fixture, _ *record.Request) { f.edit("new") }, true},
		{"an edit that runs, but has never booted", func(f *fixture, _ *record.Request) { f.applyLive("new") }, true},
		{"a new release", func(f *fixture, _ *record.Request) { f.gateway.agent.installed = "2" }, true},
		{"--no-rehearsal", func(f *fixture, r *record.Request) { f.edit("new"); r.NoRehearsal = true }, false},
		{"rehearse = false", func(f *fixture, _ *record.Request) { f.edit("new"); f.cfg.Restart.Rehearse = false }, false},
		{"the gateway is down", func(f *fixture, _ *record.Request) { f.edit("new"); f.gateway.stopped = true }, false},
	} {
		withFixture(t, tt.name, func(t *testing.T, f *fixture) {
			f.gateway.agent.version, f.gateway.agent.installed = "1", "1"
			f.look()
			request := record.Request{ID: "r", Task: "a test"}
			tt.change(f, &request)
			f.ask(request)
			if ran := len(f.gateway.tried) > 0; ran != tt.wantRun || f.stored().State != record.RestartCompleted {
				t.Errorf("%s, after the trials %q", f.summary(), f.gateway.tried)
			}
		})
	}
}

func TestAnEditAfterTheRehearsalIsRehearsedToo(t *testing.T) {
	withFixture(t, "while it announces", func(t *testing.T, f *fixture) {
		f.edit("new")
		f.submit("")
		f.run(t.Context(), aroundSteps(f.newManager(), func(name record.StepName, run func() error) error {
			if name == record.StepAnnounce {
				f.edit("newer")
			}
			return run()
		}))
		if !slices.Equal(f.gateway.tried, []string{"new", "newer"}) {
			t.Errorf("%s, after the trials %q", f.summary(), f.gateway.tried)
		}
	})
}

func TestARehearsalThatHoldsTheGatewayEndsWhenThatGoesDown(t *testing.T) {
	withFixture(t, "after an edit while it waited", func(t *testing.T, f *fixture) {
		f.submit("")
		time.AfterFunc(time.Minute, func() { _ = f.gateway.Stop(t.Context()) })
		f.run(t.Context(), aroundSteps(f.newManager(), func(name record.StepName, run func() error) error {
			if name == record.StepCheckpoint {
				f.edit("slow")
			}
			return run()
		}))
		if r := f.stored(); r.State != record.RestartCompleted || r.EndedAt.Sub(r.CreatedAt) > 2*time.Minute {
			t.Errorf("%s, after %v on the fake clock", f.summary(), r.EndedAt.Sub(r.CreatedAt))
		}
	})
}

// ask makes a request, and runs a manager until nothing is open.
func (f *fixture) ask(request record.Request) {
	_, err := f.newManager().Submit(f.t.Context(), request, nil, false)
	check(f.t, err)
	f.run(f.t.Context(), f.newManager())
}
