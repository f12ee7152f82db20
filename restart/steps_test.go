package restart

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/record"
)

// aroundSteps has each step of m run through wrap.
func aroundSteps(m *Manager, wrap func(name record.StepName, run func() error) error) *Manager {
	for _, steps := range [][]step{m.steps, m.updateSteps} {
		for i, s := range steps {
			steps[i].run = func(w *worker, ctx context.Context) error {
				return wrap(s.name, func() error { return s.run(w, ctx) })
			}
		}
	}
	return m
}

// crashIn runs m until it dies in a step: before the step's work, or else after it and before the next step is recorded.
func (f *fixture) crashIn(m *Manager, crashed record.StepName, afterWork bool) {
	ctx, kill := context.WithCancel(f.t.Context())
	defer kill()
	f.run(ctx, aroundSteps(m, func(name record.StepName, run func() error) error {
		if name != crashed {
			return run()
		}
		if afterWork {
			_ = run()
		}
		kill()
		return ctx.Err()
	}))
}

// trace runs m to the end, and returns the steps that it ran. Each must be on disk when it begins.
func (f *fixture) trace(m *Manager) string {
	var ran []string
	f.run(f.t.Context(), aroundSteps(m, func(name record.StepName, run func() error) error {
		if recorded := f.stored().Step().Name; recorded != name {
			f.t.Errorf("%s runs while the record says %s", name, recorded)
		}
		ran = append(ran, string(name))
		return run()
	}))
	return strings.Join(ran, " ")
}

func TestARestartGoesOnFromTheStepThatWasInterrupted(t *testing.T) {
	const (
		completed  = "completed: validate rehearse checkpoint announce restart verify resume; [stop restart wake]; new"
		rolledBack = "rolled_back: validate rehearse checkpoint announce restart verify! rollback resume; " +
			"[stop restart stop restart wake]; old"
	)
	for _, tt := range []struct{ candidate, crashedIn, wantRan, want string }{
		{"new", "validate", "validate rehearse checkpoint announce restart verify resume", completed},
		{"new", "rehearse", "validate rehearse checkpoint announce restart verify resume",
			strings.Replace(completed, "validate rehearse", "validate rehearse validate rehearse", 1)},
		{"new", "checkpoint", "checkpoint announce restart verify resume", completed},
		{"new", "announce", "announce restart verify resume", completed},
		{"new", "restart", "restart verify resume", completed},
		{"new", "verify", "verify resume", completed},
		{"new", "resume", "resume", completed},
		{"fatal", "restart", "restart verify rollback resume", rolledBack},
		{"fatal", "verify", "verify rollback resume", rolledBack},
		{"fatal", "rollback", "rollback resume", rolledBack},
		{"fatal", "resume", "resume", rolledBack},
	} {
		for _, afterWork := range []bool{false, true} {
			if afterWork && testing.Short() {
				continue
			}
			wantRan := tt.wantRan
			if afterWork && tt.crashedIn == "resume" {
				wantRan = "" // it has ended, and only the wake is left to follow
			}
			withFixture(t, fmt.Sprintf("%s %s afterWork=%v", tt.candidate, tt.crashedIn, afterWork), func(t *testing.T, f *fixture) {
				f.submit(tt.candidate)
				f.crashIn(f.newManager(), record.StepName(tt.crashedIn), afterWork)
				if ran := f.trace(f.newManager()); ran != wantRan {
					t.Errorf("ran %q, want %q", ran, wantRan)
				}
				if got := f.summary(); got != tt.want {
					t.Errorf("got  %s\nwant %s", got, tt.want)
				}
			})
		}
	}
}

func TestTheTableHasTheStepsThatRecordsName(t *testing.T) {
	for _, s := range updateSteps() {
		if !slices.Contains(record.StepNames(), s.name) {
			t.Errorf("%v lacks %s, and so would the metrics", record.StepNames(), s.name)
		}
	}
}

func TestANewStepIsOneRow(t *testing.T) {
	for want, verdict := range map[string]error{
		"completed: validate extra checkpoint announce restart verify resume; [restart wake]; old": nil,
		"refused: validate extra!; []; old": errors.New("no"),
	} {
		withFixture(t, want[:7], func(t *testing.T, f *fixture) {
			m := f.newManager()
			m.steps = slices.Insert(m.steps, 1, step{name: "extra", run: func(w *worker, _ context.Context) error {
				w.endStep(verdict != nil, "")
				return verdict
			}})
			f.submit("")
			f.trace(m)
			if got := f.summary(); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
}

func TestARefusedRestartLeavesTheGatewayAlone(t *testing.T) {
	for _, tt := range []struct{ name, candidate, obstacle, editedIn, wantReason, want string }{
		{"an invalid candidate", "invalid", "", "", "key: unknown", "refused: validate!; []; old"},
		{"an obstacle", "new", "a stranger", "", "a stranger", "refused: validate checkpoint!; []; old"},
		{"an edit while it waits", "", "", "checkpoint", "key: unknown", "refused: validate checkpoint validate!; []; invalid"},
		{"an edit while it announces", "", "", "announce", "key: unknown", "refused: validate checkpoint announce validate!; []; invalid"},
	} {
		withFixture(t, tt.name, func(t *testing.T, f *fixture) {
			f.gateway.obstacle = tt.obstacle
			f.submit(tt.candidate)
			m := aroundSteps(f.newManager(), func(name record.StepName, run func() error) error {
				if string(name) == tt.editedIn {
					f.edit("invalid")
				}
				return run()
			})
			f.run(t.Context(), m)
			if got, reason := f.summary(), f.stored().Reason; got != tt.want || !strings.Contains(reason, tt.wantReason) {
				t.Errorf("got  %s (%s)\nwant %s (%s)", got, reason, tt.want, tt.wantReason)
			}
			if staged, err := m.history.Staged(f.gateway, "r"); err == nil {
				t.Errorf("%q is still staged", staged.Main.Data)
			}
		})
	}
}

func TestAWaitingRestartThatIsCalledOffStaysSo(t *testing.T) {
	withFixture(t, "cancelled while it is rechecked", func(t *testing.T, f *fixture) {
		f.submit("")
		f.run(t.Context(), aroundSteps(f.newManager(), func(name record.StepName, run func() error) error {
			if name == record.StepCheckpoint {
				_, err := Cancel(t.Context(), f.store, f.cfg, "r")
				check(t, err)
			}
			return run()
		}))
		if got, want := f.summary(), "cancelled: validate checkpoint; []; old"; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	})
	withFixture(t, "never approved", func(t *testing.T, f *fixture) {
		f.cfg = parseConfig(t, "[restart]\nrequire_approval = true\nexpires_after = '1m'")
		f.submit("")
		f.run(t.Context(), f.newManager())
		if got, want := f.summary(), "expired: validate checkpoint; []; old"; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	})
}

func TestRollbackTriesEachGoodConfigOnce(t *testing.T) {
	const failedStart = "validate rehearse checkpoint announce restart verify!"
	for _, tt := range []struct{ name, booted, live, want string }{
		{"none is known", "", "", "failed: " + failedStart + " resume; [restart wake]; fatal"},
		{"the newest works", "old", "live", "rolled_back: " + failedStart + " rollback resume; [restart stop restart wake]; live"},
		{"only the booted one works", "old", "fatal too",
			"rolled_back: " + failedStart + " rollback! rollback resume; [restart stop restart stop restart wake]; old"},
		{"none works", "fatal too", "", "failed: " + failedStart + " rollback! resume; [restart stop restart wake]; fatal too"},
	} {
		withFixture(t, tt.name, func(t *testing.T, f *fixture) {
			m := f.newManager()
			for i, text := range []string{tt.booted, tt.live} {
				if text != "" {
					f.edit(text)
					file, err := configs.Read(f.gateway)
					check(t, errors.Join(err, m.history.Keep(t.Context(), file, configs.Sighting{Booted: i == 0})))
				}
			}
			f.edit("fatal")
			f.submit("")
			f.run(t.Context(), m)
			if got := f.summary(); got != tt.want {
				t.Errorf("got  %s\nwant %s", got, tt.want)
			}
			if undone := f.stored().Rollback; tt.booted != "" && readText(undone.RejectedFile) != "fatal" {
				t.Errorf("the rejected config was not kept: %+v", undone)
			}
		})
	}
}

func TestARecoveryJoinsMidwayAndWakesNobody(t *testing.T) {
	for want, how := range map[string]record.Recovery{
		"rolled_back: restart verify! validate rollback; [restart stop restart]; old": {},
		"rolled_back: validate rollback; [stop restart]; old":                         {RollBack: true},
	} {
		withFixture(t, fmt.Sprint("RollBack=", how.RollBack), func(t *testing.T, f *fixture) {
			m, seen := f.newManager(), f.gateway.observation()
			m.MarkGoodIfRunning(t.Context(), f.gateway, seen, false)
			f.edit("fatal")
			if err := m.Recover(t.Context(), f.gateway, seen, "a test", how); !errors.Is(err, ErrBusy) {
				t.Errorf("before the open restarts are read: got %v", err)
			}
			m.release(nil)
			check(t, m.Recover(t.Context(), f.gateway, seen, "a test", how))
			check(t, (<-m.recoveries).execute(t.Context()))
			if got, progress := f.summary(), m.Progress(); got != want || progress.Busy || progress.Last.ID != f.stored().ID {
				t.Errorf("got  %s with %+v\nwant %s", got, progress, want)
			}
		})
	}
}
