package jobs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// slotRun returns an order for the job "brief", and the start of its run by a wrapper that has since gone.
func slotRun(t *testing.T, clock string) (Order, record.Run) {
	cfg := configOf(t, hourlyJob+"announce = true\n[[notify]]\nname = 'ops'\nkind = 'command'\ncommand = 'true'")
	order := NewOrder(cfg, cfg.Jobs[0])
	order.Slot = at(clock)
	return order, order.newRun(order.Slot)
}

func TestVerdictInTheJournalOutranksTheGuessOfACrash(t *testing.T) {
	s, journal := openStore(t), newJournal(t)
	order, run := slotRun(t, "07:00")
	_, killed := slotRun(t, "08:00")
	check(t, journal.flush(t.Context(), s, entry{Run: run}, entry{Run: killed}))
	run.Verdict = record.VerdictOK
	check(t, journal.add(order.finalEntry(run, content{})))

	runs, err := Runs(t.Context(), s, journal, store.RunFilter{})
	check(t, err)
	if len(runs) != 2 || runs[0].Verdict != record.VerdictInterrupted || runs[1].Verdict != record.VerdictOK {
		t.Errorf("before the store has it: %+v", runs)
	}
	for range 2 {
		check(t, Reconcile(t.Context(), s, journal))
	}
	outbox, err := s.Outbox(t.Context(), at("09:00"))
	check(t, err)
	if recorded(t, s) != "ok 07:00, interrupted 08:00" || outbox.Pending != len(order.Addresses) || len(journal.entries()) != 0 {
		t.Errorf("records: %s; outbox: %+v; left: %+v", recorded(t, s), outbox, journal.entries())
	}
}

func TestSlotThatRanWithoutTheStoreIsNeitherRunAgainNorMissed(t *testing.T) {
	s, cfg, journal := openStore(t), configOf(t, hourlyJob), newJournal(t)
	step(t, NewScheduler(s, journal), cfg, "06:01")
	full := &Wrapper{Journal: journal, Open: func(context.Context) (*store.Store, error) { return nil, errors.New("the disk is full") }}
	for _, clock := range []string{"07:00", "08:00"} {
		order, run := slotRun(t, clock)
		check(t, full.claim(t.Context(), order, run))
		for _, w := range []*Wrapper{full, {Store: s, Journal: journal}} {
			if err := w.claim(t.Context(), order, run); !errors.Is(err, ErrTaken) {
				t.Errorf("a second claim: %v", err)
			}
		}
		run.Verdict = record.VerdictFailed
		full.record(t.Context(), order.finalEntry(run, content{}))
	}
	orders, _ := step(t, NewScheduler(s, journal), cfg, "08:01")
	for _, order := range orders {
		if err := (&Wrapper{Store: s, Journal: journal}).claim(t.Context(), order, order.newRun(at("08:01"))); !errors.Is(err, ErrTaken) {
			t.Errorf("the next daemon's claim: %v", err)
		}
	}
	summary, err := s.JobSummary(t.Context(), record.SourceClawsup, "brief")
	check(t, err)
	if recorded(t, s) != "failed 07:00, failed 08:00" || summary.Runs != 2 {
		t.Errorf("%d records: %s", summary.Runs, recorded(t, s))
	}
}

func TestFailureIsToldWhenNeitherStoreNorJournalWorks(t *testing.T) {
	s := newFixture(t)
	check(t, os.WriteFile(filepath.Dir(s.journal.path), nil, 0o600))
	order, run := slotRun(t, "07:00")
	run.Verdict = record.VerdictFailed
	if s.journal.add(order.finalEntry(run, content{})) == nil {
		t.Fatal("the journal's file was written")
	}
	failing, cancel := context.WithCancel(t.Context())
	cancel()
	earlier := incident.Key{Code: incident.ZeroWork.Code, Subject: "brief"}
	s.raised[earlier] = true
	var raised []string
	err := s.Check(failing, s.cfg, s.now, func(snapshot incident.Snapshot) error {
		for _, f := range snapshot.Faults {
			raised = append(raised, f.Problem.Code+" "+f.Report.Subject)
		}
		if !snapshot.Keep(earlier) {
			t.Error("incidents are resolved although the store could not be read")
		}
		return nil
	})
	if err == nil || strings.Join(raised, ", ") != "run_failed brief" {
		t.Errorf("got %q, %v", raised, err)
	}
	check(t, Reconcile(t.Context(), s.store, s.journal))
	if got := recorded(t, s.store); got != "failed 07:00" {
		t.Errorf("once the store is back: %s", got)
	}
}

func TestJournalLosesNothingAmongManyWriters(t *testing.T) {
	const writers, runsEach = 8, 20
	s, home := openStore(t), config.Home{Dir: t.TempDir()}
	var wg sync.WaitGroup
	for writer := range writers {
		wg.Go(func() {
			journal := NewJournal(home)
			for n := range runsEach {
				run := record.Run{ID: fmt.Sprint(writer, "-", n), Job: "brief", Source: record.SourceClawsup, Verdict: record.VerdictOK}
				run.StartedAt, run.Detail = at("07:00").AddDate(100, 0, 0), strings.Repeat("x", 4000) // more than the reserve holds
				if err := journal.add(entry{Run: run}); err != nil {
					t.Error(err)
				}
				if writer == 0 && n%10 == 9 {
					_ = journal.flush(t.Context(), s)
				}
			}
		})
	}
	wg.Wait()
	check(t, Reconcile(t.Context(), s, NewJournal(home)))
	if summary, err := s.JobSummary(t.Context(), record.SourceClawsup, "brief"); err != nil || summary.Runs != writers*runsEach {
		t.Errorf("got %d runs, %v", summary.Runs, err)
	}
}
