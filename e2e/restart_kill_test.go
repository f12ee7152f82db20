package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/standin"
)

// wantOneRestart checks the end of a restart that was asked for with restartFlags, and is the gateway's nth boot.
func (s *site) wantOneRestart(task string, boots int) {
	t := s.t
	t.Helper()
	if r := s.awaitEnd(task, record.RestartCompleted); !r.Woken || !r.Delivered {
		t.Errorf("the record is %+v", r)
	}
	s.chat.once(t, "back from "+task)
	s.model.once(t, "context of "+task)
	first := s.hook.await(t, "back from "+task)
	for _, again := range s.hook.containing("back from " + task) {
		if again.ID != first.ID {
			t.Errorf("the resume message came as %s and as %s", first.ID, again.ID)
		}
	}
	s.wantBoots(boots)
}

func restartFlags(task string) []string {
	return []string{"--context", "context of " + task, "--resume-message", "back from " + task}
}

// One restart is held at each step in turn, and the daemon is killed there.
// The drill has the rollback step.
func TestDaemonKilledAtEveryStep(t *testing.T) {
	underEachManager(t, func(t *testing.T, manager string) {
		const task = "survive"
		s := newSite(newHome(t))
		validator := s.gateProgram("config")
		s.open(manager, "[restart]\nrequire_approval = true")
		killAt := func(step record.StepName) string {
			t.Helper()
			id := s.awaitStep(task, step).ID
			s.daemon.kill()
			if at := s.restarts()[0].Step().Name; at != step {
				t.Logf("the kill meant for %s fell on %s", step, at)
			}
			return id
		}

		validator.close()
		caller := s.startRestart(task, restartFlags(task)...)
		showOnFailure(t, s.home.path("restart.out"))
		waitFor(t, "the validator", validator.reached)
		killAt(record.StepValidate)
		validator.open()
		s.startDaemon()

		id := killAt(record.StepCheckpoint)
		s.startDaemon()

		s.misbehave(standin.Faults{SlowSend: time.Hour, LongDrain: time.Hour})
		s.home.run("approve", id).exits(0)
		killAt(record.StepAnnounce)
		s.misbehave(standin.Faults{LongDrain: time.Hour})
		s.startDaemon()

		waitFor(t, "the drain", func() bool { return !s.ready() })
		killAt(record.StepRestart)
		s.startDaemon()
		s.misbehave(standin.Faults{SlowStart: time.Second, SlowSend: time.Hour})

		killAt(record.StepVerify)
		s.startDaemon()

		killAt(record.StepResume)
		s.clearFaults()
		s.startDaemon()

		s.wantOneRestart(task, 2)
		if code := caller.wait(); code != 0 {
			t.Errorf("the caller exited %d", code)
		}
		if alerts := s.hook.ofKind(record.KindAlert); len(alerts) > 0 {
			t.Errorf("alerts were sent: %+v", alerts)
		}
	})
}

// CLAWSUP_TEST_KILLS sets the number of restarts under each manager, and CLAWSUP_TEST_SEED the moments.
func TestDaemonKilledAtRandomMoments(t *testing.T) {
	rounds, err := strconv.Atoi(cmp.Or(os.Getenv("CLAWSUP_TEST_KILLS"), "3"))
	must(t, err)
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("CLAWSUP_TEST_SEED"), "1"), 10, 64)
	must(t, err)
	underEachManager(t, func(t *testing.T, manager string) {
		s := newSite(newHome(t)).open(manager, fmt.Sprintf("[restart]\nbudget = %d", rounds+1))
		random := rand.New(rand.NewPCG(seed, uint64(len(manager))))
		// An undisturbed restart shows how long the span is in which a kill can matter.
		began := time.Now()
		s.restart("unharmed").exits(0)
		span := time.Since(began)

		for round := range rounds {
			task := fmt.Sprintf("round %d.", round)
			s.startRestart(task, restartFlags(task)...)
			waitFor(t, "the request to arrive", func() bool { return s.status().LastRestart.Task == task })
			for range 1 + random.IntN(3) {
				time.Sleep(time.Duration(random.Int64N(int64(span))) / 2)
				s.crashDaemon()
			}
			s.wantOneRestart(task, round+3)
		}
	})
}
