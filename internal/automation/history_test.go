package automation

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// counted returns how many runs are stored, and how many the metrics have.
func (w *world) counted() (stored, metered int) {
	runs, err := w.store.Runs(w.t.Context(), store.RunFilter{Source: record.SourceGateway})
	must(w.t, err)
	counters, err := w.store.Counters(w.t.Context())
	must(w.t, err)
	for _, c := range counters {
		if c.Name == record.SeriesJobRuns {
			metered += int(c.Value)
		}
	}
	return len(runs), metered
}

// flaky makes one call in twelve fail, or coincide with a new run.
func (w *world) flaky(random *rand.Rand) func(string) error {
	return func(string) error {
		if random.IntN(12) > 0 {
			return nil
		}
		if random.IntN(2) == 0 {
			w.happen("a") // between two calls of one poll
			return nil
		}
		return openclaw.ErrUnavailable
	}
}

func TestNoRunIsLostOrCountedTwice(t *testing.T) {
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := watching(t, "", "a", "b")
		w.fail = w.flaky(random)
		for range 25 {
			switch random.IntN(5) {
			case 0:
				w.restartDaemon()
			case 1:
				w.restartGateway()
			case 2:
				for range random.IntN(14) {
					w.happen(w.jobs[random.IntN(2)].Name)
				}
			default:
				if err := w.tryPoll(); !errors.Is(err, openclaw.ErrUnavailable) {
					must(t, err)
				}
			}
		}
		w.fail = func(string) error { return nil }
		w.poll()
		if stored, metered := w.counted(); stored != len(w.rows) || metered != stored {
			t.Errorf("seed %d: of %d runs, %d are stored and %d counted", seed, len(w.rows), stored, metered)
		}
		w.expect("")
	}
}

func TestFirstStartRaisesNothingAboutOldHistory(t *testing.T) {
	w := newWorld(t, entry("min_tool_calls = 1"))
	for name, change := range map[string]option{"brief": noTools, "a": loggedOut, "b": fellBack, "c": refused, "d": empty} {
		w.add(name)
		for range 3 {
			w.happen(name, change)
		}
	}
	dead := w.add("dead")
	dead.Enabled, dead.DisabledReason, dead.DisabledAt = false, "10 errors", w.now
	w.now = w.now.Add(time.Minute)
	w.restartDaemon()
	w.poll()
	w.restartDaemon()
	w.pass(10 * time.Minute)
	w.expect("")
	outbox, err := w.store.Outbox(t.Context(), w.now)
	must(t, err)
	if stored, _ := w.counted(); stored != 15 || outbox != (record.Outbox{}) {
		t.Errorf("%d runs are stored, and the outbox has %+v", stored, outbox)
	}
	w.run("a", loggedOut)
	w.expect("run_failed a")
}

func TestRunBeforeTheFirstConnectionIsNews(t *testing.T) {
	w := newWorld(t, "")
	w.add("brief")
	w.run("brief", loggedOut)
	w.expect("run_failed brief")
}

func TestLongOldHistoryIsCutOnce(t *testing.T) {
	w := newWorld(t, "")
	w.add("brief")
	for range maxImportedRuns + 30 {
		w.happen("brief", loggedOut)
	}
	w.now = w.now.Add(time.Second)
	w.restartDaemon()
	w.poll()
	w.restartDaemon()
	w.run("brief")
	if stored, _ := w.counted(); stored != maxImportedRuns+1 {
		t.Errorf("%d runs are stored, want %d", stored, maxImportedRuns+1)
	}
}

func TestRowThatComesLateIsFound(t *testing.T) {
	w := watching(t, "", "cut-off", "busy")
	id := w.happen("cut-off", func(r *openclaw.CronRun, _ *openclaw.Trace) { r.Outcome = openclaw.OutcomeInterrupted })
	late := w.rows[0]
	w.rows = nil
	for range 12 {
		w.run("busy")
	}
	w.rows = slices.Insert(w.rows, 0, late)
	w.poll()
	if run := w.recorded(id); run.Verdict != record.VerdictInterrupted {
		t.Errorf("got %s", run.Verdict)
	}
}

func TestQuietPollWritesNothing(t *testing.T) {
	w := watching(t, "", "a", "b")
	w.run("a", loggedOut)
	w.run("b", undelivered(openclaw.DeliveryRefused))
	changed := w.store.Changed()
	w.pass(30 * time.Minute)
	select {
	case <-changed:
		t.Error("the store was written to")
	default:
	}
}

func TestWhatCannotBeReadIsOneWarning(t *testing.T) {
	const warning = "automation_unreadable gateway cron"
	odd := func(r *openclaw.CronRun, _ *openclaw.Trace) {
		r.Outcome, r.ParseError = openclaw.OutcomeUnknown, "a run's status is new"
	}
	w := watching(t, "", "a", "b")
	w.run("a", odd)
	if run := w.run("b", odd); run.Verdict != record.VerdictUnknown {
		t.Errorf("got %s", run.Verdict)
	}
	w.pass(5 * time.Minute)
	w.expectSaying(warning, "a run's status is new")
	w.run("a")
	w.run("b")
	w.expect("")

	// Nor is a job taken for vanished or overdue.
	for _, method := range []string{"jobs", "runs"} {
		w.fail = func(m string) error {
			return map[string]error{method: fmt.Errorf("%w: %s", openclaw.ErrUnknownFormat, m)}[m]
		}
		w.restartGateway()
		w.pass(2 * time.Minute)
		w.expectSaying(warning, method)
	}
	w.fail = func(string) error { return nil }
	*w.job("a") = openclaw.CronJob{ID: "id-a", ParseError: "a job lacks its state"}
	*w.job("b") = openclaw.CronJob{ParseError: "a job lacks its id"}
	w.restartGateway()
	w.pass(2 * time.Hour)
	w.expect(warning)
}

func TestStatusHasTheJobsThatTheGatewayHas(t *testing.T) {
	w := watching(t, "", "gone", "off", "ran", "waits")
	w.remove("gone")
	w.job("off").Enabled = false
	w.job("ran").RunningSince = w.now
	w.poll()
	line := func(name string, source record.Source) record.JobStatus {
		return record.JobStatus{Name: name, Source: source, Verdict: record.VerdictOK}
	}
	for _, follower := range []*Follower{w.follower, NewFollower(w.store, w.now)} { // in the daemon, and with none
		lines, err := follower.AddSchedules(t.Context(), []record.JobStatus{
			line("gone", record.SourceGateway), line("off", record.SourceGateway),
			line("ran", record.SourceClawsup), line("ran", record.SourceGateway),
		})
		must(t, err)
		var got []string
		for _, l := range lines {
			got = append(got, fmt.Sprintf("%s,%s,%s,%s,%t", l.Name, l.Source, l.Verdict, l.Schedule, l.Running))
		}
		want := []string{"off,gateway,ok,,false", "ran,clawsup,ok,,false", "ran,gateway,ok,every 1h,true", "waits,gateway,,every 1h,false"}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
