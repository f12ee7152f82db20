package store

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

func aRun(id, job string, verdict record.Verdict, ago time.Duration) record.Run {
	return record.Run{ID: id, Job: job, Source: record.SourceClawsup, Verdict: verdict, StartedAt: time.Now().Add(-ago), DurationSeconds: 2}
}

func addRuns(t testing.TB, s *Store, runs ...record.Run) (added int) {
	t.Helper()
	update(t, s, func(tx *Tx) (err error) {
		added, err = tx.AddRuns(runs)
		return err
	})
	return added
}

func runIDs(t *testing.T, s *Store, f RunFilter) string {
	t.Helper()
	runs, err := s.Runs(t.Context(), f)
	if err != nil {
		t.Fatal(err)
	}
	var ids []string
	for _, r := range runs {
		ids = append(ids, r.ID)
	}
	return strings.Join(ids, " ")
}

func runsCounted(t *testing.T, s *Store, job string, verdict record.Verdict) float64 {
	t.Helper()
	counters, err := s.Counters(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range counters {
		if c.Series == record.NewSeries(record.SeriesJobRuns, job, string(verdict)) {
			return c.Value
		}
	}
	return 0
}

func TestRunIsRecordedAndCountedOnce(t *testing.T) {
	s := openTemp(t)
	run := aRun("slot", "brief", record.VerdictRunning, time.Minute)
	if first, second := addRuns(t, s, run), addRuns(t, s, run); first != 1 || second != 0 {
		t.Errorf("claimed %d, then %d", first, second)
	}
	for i, verdict := range []record.Verdict{record.VerdictOK, record.VerdictFailed} {
		run.Verdict = verdict
		update(t, s, func(tx *Tx) error {
			finished, err := tx.FinishRun(run)
			if finished != (i == 0) {
				t.Errorf("finish %d: %v", i, finished)
			}
			return err
		})
	}
	stored, err := s.Run(t.Context(), "slot")
	if err != nil || stored.Verdict != record.VerdictOK || stored.Delivery != record.DeliveryNone ||
		runsCounted(t, s, "brief", record.VerdictOK) != 1 {
		t.Errorf("got %+v, %v", stored, err)
	}
}

func TestOnlyARealRunReplacesAMissedSlot(t *testing.T) {
	s := openTemp(t)
	missed := aRun("slot", "brief", record.VerdictMissed, 0)
	if n := addRuns(t, s, missed, missed, aRun("slot", "brief", record.VerdictRunning, 0), missed); n != 2 {
		t.Errorf("added %d", n)
	}
	if running, err := s.RunningRuns(t.Context()); err != nil || len(running) != 1 {
		t.Errorf("got %v, %v", running, err)
	}
}

func TestRunsAreSelectedNewestFirst(t *testing.T) {
	s := openTemp(t)
	theirs := aRun("g", "a", record.VerdictOK, 4*time.Hour)
	theirs.Source = record.SourceGateway
	addRuns(t, s, aRun("a1", "a", record.VerdictOK, 3*time.Hour), aRun("a2", "a", record.VerdictOK, time.Hour),
		aRun("b1", "b", record.VerdictOK, 2*time.Hour), theirs)
	for want, f := range map[string]RunFilter{
		"a2 b1 a1 g": {},
		"a2 a1":      {Job: "a", Limit: 2},
		"g":          {Source: record.SourceGateway},
		"b1":         {From: time.Now().Add(-150 * time.Minute), To: time.Now().Add(-90 * time.Minute)},
	} {
		if got := runIDs(t, s, f); got != want {
			t.Errorf("%+v: got %q, want %q", f, got, want)
		}
	}
}

func TestPruningKeepsCountersAndPendingMessages(t *testing.T) {
	if testing.Short() {
		t.Skip("it writes 5,000 runs")
	}
	s := openTemp(t)
	pending := aRun("pending", "busy", record.VerdictOK, 2*keptRunsFor)
	pending.Delivery = record.DeliveryPending
	runs := []record.Run{pending, aRun("old", "gone", record.VerdictOK, 2*keptRunsFor)}
	for i := range keptRunsPerJob + 10 {
		runs = append(runs, aRun(fmt.Sprint(i), "busy", record.VerdictSkipped, time.Duration(i)*time.Second))
	}
	addRuns(t, s, runs...)
	update(t, s, func(tx *Tx) error { return tx.PruneRuns(time.Now()) })
	left := strings.Fields(runIDs(t, s, RunFilter{}))
	summaries, err := s.JobSummaries(t.Context())
	if len(left) != keptRunsPerJob+1 || left[0] != "0" || left[keptRunsPerJob] != "pending" || err != nil || len(summaries) != 1 {
		t.Errorf("%d runs and %d summaries are left: %v", len(left), len(summaries), err)
	}
	if n := runsCounted(t, s, "busy", record.VerdictSkipped); n != keptRunsPerJob+10 {
		t.Errorf("counted %v", n)
	}
}

func TestMetricsTakeOnlySoManyNames(t *testing.T) {
	s := openTemp(t)
	var runs []record.Run
	for i := range record.MaxJobNames {
		runs = append(runs, aRun(fmt.Sprint(i), fmt.Sprint("job", i), record.VerdictSkipped, 0))
	}
	addRuns(t, s, runs...)
	update(t, s, func(tx *Tx) error { return tx.SaveJobWatch(record.JobWatch{Job: "configured", Cursor: time.Now()}) })
	addRuns(t, s, aRun("x", "late", record.VerdictOK, 0), aRun("y", "job7", record.VerdictOK, 0),
		aRun("z", "configured", record.VerdictOK, 0))
	for name, want := range map[string]float64{"late": 0, record.OtherJobs: 1, "job7": 1, "configured": 1} {
		if got := runsCounted(t, s, name, record.VerdictOK); got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestOnlyChangedSummariesAreReadAgain(t *testing.T) {
	s := openTemp(t)
	addRuns(t, s, aRun("1", "a", record.VerdictOK, 0))
	addRuns(t, s, aRun("2", "b", record.VerdictOK, 0))
	_, revision, _ := s.JobSummariesSince(t.Context(), 0)
	addRuns(t, s, aRun("3", "b", record.VerdictFailed, 0))
	if changed, _, err := s.JobSummariesSince(t.Context(), revision); err != nil || len(changed) != 1 || changed[0].Last.ID != "3" {
		t.Errorf("got %+v, %v", changed, err)
	}
}

func TestJobOfTheGatewayIsCountedApartFromOneOfTheSameName(t *testing.T) {
	s, err := OpenMemory(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	var names []string
	err = s.Update(t.Context(), func(tx *Tx) error {
		for i, source := range []record.Source{record.SourceGateway, record.SourceClawsup, record.SourceGateway} {
			run := record.Run{ID: fmt.Sprint(i), Job: "brief", Source: source, Verdict: record.VerdictOK, StartedAt: time.Now()}
			name, err := tx.metricLabel(run)
			names = append(names, name)
			if _, addErr := tx.AddRun(run); err != nil || addErr != nil {
				return errors.Join(err, addErr)
			}
		}
		return nil
	})
	if got := fmt.Sprint(names); err != nil || got != "[brief brief brief (gateway)]" {
		t.Errorf("got %s, %v", got, err)
	}
}

const dropRunCounts = "DROP TRIGGER run_added; DROP TRIGGER run_judged; DROP TABLE run_counts; "

func TestRunsAreCountedOnceByTheirLastVerdict(t *testing.T) {
	s := openTemp(t)
	claimed, going := aRun("claimed", "a", record.VerdictOK, time.Hour), aRun("going", "a", record.VerdictRunning, time.Minute)
	claimed.Unverified = true
	addRuns(t, s, claimed, claimed, going, aRun("old", "a", record.VerdictOK, 25*time.Hour))
	addRuns(t, s, aRun("late", "b", record.VerdictMissed, time.Hour))
	addRuns(t, s, aRun("late", "b", record.VerdictFailed, time.Minute))
	going.Verdict = record.VerdictOK
	update(t, s, func(tx *Tx) error {
		_, err := tx.FinishRun(going)
		return err
	})
	expect := func(s *Store) {
		t.Helper()
		counts, err := s.RunCounts(t.Context(), time.Now().Add(-24*time.Hour), time.Now())
		if got := fmt.Sprint(counts); err != nil || got != "[{failed false 1} {ok false 1} {ok true 1}]" {
			t.Errorf("got %s, %v", got, err)
		}
	}
	expect(s)

	// A store from before the counts gets them from its runs, even if one of those is damaged.
	update(t, s, func(tx *Tx) error {
		return tx.exec(dropRunCounts + "PRAGMA user_version = 6; UPDATE runs SET body = 'damaged' WHERE id = 'late'")
	})
	if err := migrate(t.Context(), s.db.Load()); err != nil {
		t.Fatal(err)
	}
	expect(s)
}
