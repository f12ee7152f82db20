package restart

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
)

// submitUpdate asks for an update of a gateway whose agent works on the release "1".
func (f *fixture) submitUpdate(to string) {
	for _, file := range []string{f.gateway.path("package", "version"), f.gateway.path("state", "db")} {
		check(f.t, os.Mkdir(filepath.Dir(file), 0o700))
		check(f.t, os.WriteFile(file, []byte("1"), 0o600))
	}
	f.gateway.agent.version = "1"
	f.prepare("chat")
	_, err := f.newManager().Submit(f.t.Context(), record.Request{ID: "u", Task: "a test", UpdateTo: to}, nil, false)
	check(f.t, err)
}

// wantRelease checks that the gateway serves on a release, with the state and the config of that one, after a restart in this state.
func (f *fixture) wantRelease(state record.RestartState, version string) {
	f.t.Helper()
	g, want := f.gateway, fmt.Sprint(state, " 1 1 ", agentConfig(""))
	if version != "1" {
		want = fmt.Sprintf("%s %s 1>%[2]s %s // %[2]s", state, version, agentConfig(""))
	}
	got := fmt.Sprint(f.stored().State, " ", g.agent.version, " ", readText(g.path("state", "db")), " ", g.config)
	if got != want || !g.observation().Health.Answer.Serving() {
		f.t.Errorf("got  %s\nwant %s\n%s\n%s", got, want, f.summary(), f.stored().Reason)
	}
	open, err := f.store.OpenIncidents(f.t.Context())
	check(f.t, err)
	if alerted := len(open) == 1 && open[0].Code == incident.UpdateFailed.Code; alerted != (state == record.RestartRolledBack) {
		f.t.Errorf("the open incidents are %+v", open)
	}
}

func TestAnUpdateIsUndoneOnlyForWhatTheReleaseHasBroken(t *testing.T) {
	for _, tt := range []struct{ to, trouble, wantReason string }{
		{"2", "", ""},
		{"2-overloaded", "", ""},
		{"2", "badkey offline badplugin", ""},
		{"broken", "", "npm has failed"},
		{"dies", "", "died at start"},
		{"2-offline", "", "telegram has not connected"},
		{"2-badplugin", "", "the plugin voice failed"},
		{"2-badkey", "", "refused in a test turn"},
	} {
		withFixture(t, tt.to+" "+tt.trouble, func(t *testing.T, f *fixture) {
			f.gateway.agent.trouble = tt.trouble
			f.submitUpdate(tt.to)
			f.run(t.Context(), f.newManager())
			r := f.stored()
			if tt.wantReason == "" {
				f.wantRelease(record.RestartCompleted, tt.to)
				return
			}
			f.wantRelease(record.RestartRolledBack, "1")
			aside := readText(filepath.Join(r.Update.SetAside[0], "db"))
			if aside != "1>"+tt.to || !strings.Contains(r.Reason, tt.wantReason) {
				t.Errorf("it set aside %q, because %s", aside, r.Reason)
			}
		})
	}
}

func TestAnUpdateGoesOnFromTheStepThatWasInterrupted(t *testing.T) {
	for _, name := range record.StepNames() {
		for _, afterWork := range []bool{false, true} {
			if afterWork && testing.Short() {
				continue
			}
			for to, want := range map[string]record.RestartState{"2": record.RestartCompleted, "dies": record.RestartRolledBack} {
				withFixture(t, fmt.Sprintf("%s %s afterWork=%v", to, name, afterWork), func(t *testing.T, f *fixture) {
					f.submitUpdate(to)
					f.crashIn(f.newManager(), name, afterWork)
					f.run(t.Context(), f.newManager())
					f.wantRelease(want, strings.Replace(to, "dies", "1", 1))
				})
			}
		}
	}
}

func TestAnUpdaterThatWasCutOffIsRunOnceMoreOnWhatWasThereBefore(t *testing.T) {
	for deaths, want := range map[int]record.RestartState{1: record.RestartCompleted, 2: record.RestartRolledBack} {
		withFixture(t, fmt.Sprint(deaths), func(t *testing.T, f *fixture) {
			f.submitUpdate("2")
			for range deaths {
				ctx, kill := context.WithCancel(t.Context())
				f.gateway.updater.during = kill
				f.run(ctx, f.newManager())
			}
			f.gateway.updater.during = nil
			f.run(t.Context(), f.newManager())
			f.wantRelease(want, fmt.Sprint(3-deaths))
			if details := Details(f.stored()); !strings.Contains(details, "set aside in "+f.stored().Update.SetAside[0]) {
				t.Errorf("the owner is told only this: %s", details)
			}
		})
	}
}

func TestAReleaseThatCannotStartInARehearsalIsNeverStarted(t *testing.T) {
	withFixture(t, "refused", func(t *testing.T, f *fixture) {
		f.submitUpdate("2")
		f.gateway.trials = []record.TrialResult{{Complaint: "no"}, {}, {Complaint: "no"}}
		f.run(t.Context(), f.newManager())
		f.wantRelease(record.RestartRolledBack, "1")
		const want = "rolled_back: validate checkpoint announce backup update rehearse! rollback resume; [stop stop update stop"
		if got := f.summary(); !strings.HasPrefix(got, want) || f.gateway.run != 1 {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	})
}

func TestAnUpdateToTheInstalledReleaseTouchesNothing(t *testing.T) {
	withFixture(t, "1", func(t *testing.T, f *fixture) {
		f.submitUpdate("1")
		f.run(t.Context(), f.newManager())
		if got, want := f.summary(), "completed: validate; []; "+agentConfig(""); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	})
}

func TestWhatEndsAProbation(t *testing.T) {
	crash := func(f *fixture, m *Manager) {
		m.FailProbation(f.t.Context(), f.gateway, Fault{Since: time.Now(), Reason: "it has crashed", InService: true})
	}
	for _, tt := range []struct {
		name   string
		after  time.Duration
		fault  func(*fixture, *Manager)
		undone bool
	}{
		{"a crash", 2 * time.Minute, crash, true},
		{"a channel that is lost", 2 * time.Minute, func(f *fixture, _ *Manager) {
			_ = f.gateway.call("lose", func() { f.gateway.agent.version = "2-offline" })
		}, true},
		{"a crash after its end", 10 * time.Minute, crash, false},
		{"a crash after an edit", 2 * time.Minute, func(f *fixture, m *Manager) { f.edit("edited"); crash(f, m) }, true},
		{"a failed start after an edit", 2 * time.Minute, func(f *fixture, m *Manager) {
			f.edit("fatal")
			m.FailProbation(f.t.Context(), f.gateway, Fault{Since: time.Now(), Reason: "it has not started"})
		}, false},
	} {
		withFixture(t, tt.name, func(t *testing.T, f *fixture) {
			f.submitUpdate("2")
			m := f.newManager()
			time.AfterFunc(tt.after, func() { tt.fault(f, m) })
			f.run(t.Context(), m)
			time.Sleep(time.Hour) // on the fake clock
			if tt.undone {
				f.wantRelease(record.RestartRolledBack, "1")
			} else {
				f.wantRelease(record.RestartCompleted, "2")
			}
		})
	}
}

func TestUndoTakesAnUpdateOnlyIfThatIsTheLatestChange(t *testing.T) {
	withFixture(t, "the update", func(t *testing.T, f *fixture) {
		f.submitUpdate("2")
		f.run(t.Context(), f.newManager())
		f.undo()
		f.wantRelease(record.RestartCompleted, "1")
		if f.undo() {
			t.Errorf("there was more to undo: %s", f.summary())
		}
	})
	withFixture(t, "an edit since", func(t *testing.T, f *fixture) {
		f.submitUpdate("2")
		f.run(t.Context(), f.newManager())
		f.applyLive(agentConfig("color=b"))
		f.undo()
		f.wantRelease(record.RestartCompleted, "2")
		f.ask(record.Request{ID: "r", Task: "undo", UndoTo: "u"})
		f.wantRelease(record.RestartCompleted, "1")
	})
}

func TestAnEditDuringAnUpdateThatIsUndoneIsKept(t *testing.T) {
	withFixture(t, "outside the state", func(t *testing.T, f *fixture) {
		f.submitUpdate("broken")
		f.gateway.updater.during = func() {
			f.edit("precious")
			if _, err := f.newManager().CheckUpdate(t.Context(), f.gateway, "2"); !strings.Contains(fmt.Sprint(err), "being replaced") {
				t.Errorf("another request meanwhile gets %v", err)
			}
		}
		f.run(t.Context(), f.newManager())
		f.wantRelease(record.RestartRolledBack, "1")
		if kept := f.stored().KeptFiles; len(kept) != 1 || readText(kept[0]) != "precious" {
			t.Errorf("it has kept %q", kept)
		}
	})
}

func TestUndoNeverTakesTheConfigOfAnotherReleaseByItself(t *testing.T) {
	withFixture(t, "after two updates", func(t *testing.T, f *fixture) {
		f.submitUpdate("2")
		f.run(t.Context(), f.newManager())
		f.ask(record.Request{ID: "again", Task: "a test", UpdateTo: "3"})
		f.undo()
		f.wantRelease(record.RestartCompleted, "2")
		if f.undo() {
			t.Errorf("there was more to undo: %s", f.summary())
		}
	})
}
