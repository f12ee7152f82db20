package jobs

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/evidence"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

const simulatedConfig = `
[gateway]
kind = "none"

[[notify]]
name = "ops"
kind = "command"
command = "true"

[[job]]
name = "brief"
command = "true"
schedule = "*/20 * * * *"
timezone = "America/New_York"
catch_up = true
min_duration = "15s"
announce = true
expect.file = "brief.md"

[[job]]
name = "curator"
command = "true"
schedule = "@every 30m"
hold_exit_codes = [3]
expect.grows = "ledger"
`

// TestSimulation holds promise 2, that a run is judged on evidence and its message is sent without running
// it again, through seeded schedules of faults. The scheduler, the claim, the verdict and the store are the
// real ones. The jobs and the channel are models. CLAWSUP_TEST_SCHEDULES sets how many schedules run.
func TestSimulation(t *testing.T) {
	const shards = 2
	events := []string{"ok", "hold", "zero_work", "failed", "timeout", "interrupted", "missed", "taken", "delivered", "resent"}
	usual := "100"
	if testing.Short() {
		usual = "10"
	}
	schedules, err := strconv.Atoi(cmp.Or(os.Getenv("CLAWSUP_TEST_SCHEDULES"), usual))
	check(t, err)
	self, err := ancestry.Identify(os.Getpid())
	check(t, err)
	for shard := range shards {
		t.Run(strconv.Itoa(shard), func(t *testing.T) {
			t.Parallel()
			cfg, seen := configOf(t, simulatedConfig), map[string]int{}
			for seed := shard; seed < schedules && !t.Failed(); seed += shards {
				synctest.Test(t, func(t *testing.T) {
					w := &world{T: t, seed: seed, random: rand.New(rand.NewPCG(uint64(seed), 2)), cfg: cfg, self: self, seen: seen}
					w.simulate()
				})
			}
			t.Log(seen)
			for _, event := range events {
				if seen[event] == 0 && schedules >= 100 && !t.Failed() {
					t.Errorf("no schedule had %q", event)
				}
			}
		})
	}
}

// world is one machine under one schedule of faults.
type world struct {
	*testing.T
	seed   int
	random *rand.Rand
	trace  []string
	seen   map[string]int

	cfg       *config.Config
	self      record.Process
	store     *store.Store
	journal   *Journal
	scheduler *Scheduler // nil while the daemon is dead
	skew      time.Duration
	wrappers  []*simulatedWrapper
	outage    bool

	// What really happened, by run id.
	worked     map[string]int
	earned     map[string]bool // it did all that an ok stands for
	toAnnounce []record.Run    // in the order in which they finished
	received   []string
}

// simulatedWrapper has claimed its slot once run has an id, and has done the work once it has a verdict.
type simulatedWrapper struct {
	order  Order
	run    record.Run
	doomed bool // it is killed before it records its end
}

func (w *world) now() time.Time { return time.Now().Add(w.skew) }

func (w *world) chance(percent int) bool { return w.random.IntN(100) < percent }

func (w *world) fail(format string, args ...any) {
	w.Fatalf("promise 2: %s\nseed %d: %s", fmt.Sprintf(format, args...), w.seed, strings.Join(w.trace, ", "))
}

func (w *world) simulate() {
	const steps = 40
	// Within a few hours of the night on which New York's clocks go back.
	time.Sleep(time.Until(time.Date(2026, 11, 1, 3, w.random.IntN(240), 0, 0, time.UTC)))
	var err error
	w.store, err = store.OpenMemory(w.Context())
	check(w, err)
	defer w.store.Close()
	w.journal = newJournal(w)
	w.worked, w.earned = map[string]int{}, map[string]bool{}
	w.tick()
	for range steps {
		w.step(w.anyEvent())
	}
	for w.outage = false; len(w.wrappers) > 0; {
		w.step("wrapper", w.advanceWrapper)
	}
	for range 2 * steps {
		if len(w.received) < len(w.toAnnounce) {
			w.step("send", w.send)
		}
	}
	if !slices.EqualFunc(w.toAnnounce, w.received, func(r record.Run, id string) bool { return r.NoteID() == id }) {
		w.fail("%d messages were due, and these arrived: %q", len(w.toAnnounce), w.received)
	}
	runs, err := w.store.Runs(w.Context(), store.RunFilter{})
	check(w, err)
	for _, run := range runs {
		w.seen[string(run.Verdict)]++
	}
}

func (w *world) anyEvent() (string, func()) {
	switch n := w.random.IntN(100); {
	case n < 4:
		return "daemon dies", func() { w.scheduler = nil }
	case n < 10:
		by := time.Duration(w.random.IntN(150)-75) * time.Minute
		return fmt.Sprint("clock steps ", by), func() { w.skew += by }
	case n < 15:
		return "channel flips", func() { w.outage = !w.outage }
	case n < 28:
		return "send", w.send
	case n < 75 && len(w.wrappers) > 0:
		return "wrapper", w.advanceWrapper
	}
	time.Sleep(time.Duration(w.random.IntN(15*60)) * time.Second)
	return "daemon", w.tick
}

// step lets one thing happen, and checks the promise.
func (w *world) step(name string, event func()) {
	w.trace = append(w.trace, name)
	if !wrote(w.store, event) {
		return
	}
	runs, err := w.store.Runs(w.Context(), store.RunFilter{})
	check(w, err)
	for _, run := range runs {
		switch {
		case run.Verdict == record.VerdictOK && !w.earned[run.ID]:
			w.fail("%s is ok without its evidence", run.ID)
		case !run.Verdict.Started() && w.worked[run.ID] > 0:
			w.fail("%s ran, and is recorded as %s", run.ID, run.Verdict)
		case run.Delivery == record.DeliveryDelivered && !slices.Contains(w.received, run.NoteID()):
			w.fail("%s is marked delivered, and its message is lost", run.ID)
		}
	}
	for _, run := range w.toAnnounce {
		if !slices.Contains(w.received, run.NoteID()) {
			delivery, err := w.store.Delivery(w.Context(), run.NoteID())
			check(w, err)
			if delivery != record.DeliveryPending {
				w.fail("the message of %s is lost", run.ID)
			}
		}
	}
}

// tick is one round of the daemon, which may die at any point of it.
func (w *world) tick() {
	if w.scheduler == nil {
		w.scheduler = NewScheduler(w.store, w.journal)
		check(w, Reconcile(w.Context(), w.store, w.journal))
	}
	round, err := w.scheduler.Step(w.Context(), w.cfg, w.now())
	check(w, err)
	dies := w.chance(15)
	for _, order := range round.Orders {
		if !dies || w.chance(50) {
			w.wrappers = append(w.wrappers, &simulatedWrapper{order: order, doomed: w.chance(12)})
		}
	}
	if !dies || w.chance(50) {
		check(w, w.scheduler.Save(w.Context()))
	}
	if dies {
		w.scheduler = nil
	}
}

// advanceWrapper takes any one wrapper through its next stage.
func (w *world) advanceWrapper() {
	i := w.random.IntN(len(w.wrappers))
	switch p := w.wrappers[i]; {
	case p.run.ID == "":
		// One that will be killed looks dead already, and now and then so does one that will not.
		p.run = p.order.newRun(w.now())
		if !p.doomed && w.chance(90) {
			p.run.Process = w.self
		}
		err := (&Wrapper{Store: w.store, Journal: w.journal}).claim(w.Context(), p.order, p.run)
		if !errors.Is(err, ErrTaken) {
			check(w, err)
			return
		}
		w.seen["taken"]++
	case p.run.Verdict == record.VerdictRunning:
		w.work(p)
		return
	case !p.doomed:
		for range 1 + w.random.IntN(2) { // the daemon may record it as well
			check(w, w.journal.flush(w.Context(), w.store, p.order.finalEntry(p.run, content{})))
		}
		if p.order.Job.Announce {
			w.toAnnounce = append(w.toAnnounce, p.run)
		}
	}
	w.wrappers = slices.Delete(w.wrappers, i, i+1)
}

// work has the job behave in any way, and be judged.
func (w *world) work(p *simulatedWrapper) {
	id, job := p.run.ID, p.order.Job
	w.worked[id]++
	if w.worked[id] > 1 {
		w.fail("the work of %s ran twice", id)
	}
	f := facts{took: time.Minute, timedOut: w.chance(10), evidence: evidence.Findings{fileFinding(w.chance(75))}, stdout: "All done"}
	if w.chance(25) {
		f.exitCode = []int{1, 3}[w.random.IntN(2)]
	}
	if w.chance(15) {
		f.took = time.Second
	}
	w.earned[id] = f.evidence[0].Met && f.exitCode == 0 && !f.timedOut && f.took >= job.MinDuration.Duration
	verdict, why := judge(f, job)
	if w.earned[id] && verdict != record.VerdictOK {
		w.fail("%s did its work, and is judged %s", id, verdict)
	}
	p.run.Verdict, p.run.Cause, p.run.DurationSeconds, p.run.Process = verdict, why.Cause, f.took.Seconds(), record.Process{}
}

// send tries the oldest message. The sender may die before it records that it arrived.
func (w *world) send() {
	next, err := w.store.NextMessages(w.Context())
	check(w, err)
	for _, m := range next {
		m.Attempt.At = w.now()
		switch {
		case w.outage:
			m.Attempt.Failures++
		case slices.Contains(w.received, m.ID):
			m.Delivery = record.DeliveryDelivered
			w.seen["resent"]++
		default:
			m.Delivery = record.DeliveryDelivered
			w.seen["delivered"]++
			w.received = append(w.received, m.ID)
		}
		if !w.chance(15) {
			check(w, w.store.Update(w.Context(), func(tx *store.Tx) error { return tx.SaveAttempt(m, nil) }))
		}
	}
}
