package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
	"github.com/clawsup/clawsup/restart"
)

const (
	simStartTimeout = 12 * time.Second
	simStopTimeout  = 10 * time.Second
	simConfig       = `
[gateway]
probe_interval = "1s"
failures = 3
start_timeout = "12s"
stop_timeout = "10s"
settle = "500ms"
[restart]
expires_after = "5m"
probation = "20s"
[watch]
budget = 4
budget_window = "1m"
[[notify]]
name = "ops"
kind = "webhook"
url = "http://127.0.0.1:1/never-called"
`
)

// TestSimulation runs the real watch, restart, store and incidents against a simulated gateway, through
// seeded schedules of faults and daemon deaths. It checks promises 1, 3 and 4 of docs/guarantees.md at
// every touch of the gateway and after every step. Package jobs has the simulation for promise 2.
func TestSimulation(t *testing.T) {
	schedules, err := strconv.Atoi(cmp.Or(os.Getenv("CLAWSUP_TEST_SCHEDULES"), "100"))
	check(t, err)
	if testing.Short() {
		schedules = 10
	}
	cfg, err := config.Parse("config.toml", []byte(simConfig))
	check(t, err)
	for seed := range schedules {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { newSimulation(t, cfg, seed).play() })
		})
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type simulation struct {
	t      *testing.T
	cfg    *config.Config
	random *rand.Rand
	dir    string
	store  *store.Store
	world  *world
	daemon *simDaemon
	began  time.Time

	edits int
	// excusedAt is the last moment at which the gateway served, or nobody was to be alerted.
	excusedAt time.Time
	// ownerActedAt is when the owner last stopped or paused it. What was decided before then may still be done.
	ownerActedAt time.Time
	paused       atomic.Bool
	// delivered has the messages that have reached the channel that needs no gateway.
	delivered map[string]record.Message
	told      []string // their texts, in order
	// lastNotice is the kind of the latest of them that was about an incident.
	lastNotice record.MessageKind
}

func newSimulation(t *testing.T, cfg *config.Config, seed int) *simulation {
	s := &simulation{t: t, cfg: cfg, random: rand.New(rand.NewPCG(uint64(seed), 0)), dir: t.TempDir(), began: time.Now()}
	s.delivered = map[string]record.Message{}
	var err error
	s.store, err = store.Open(t.Context(), filepath.Join(s.dir, "clawsup.db"))
	check(t, err)
	s.world = &world{
		file: filepath.Join(s.dir, "openclaw.json"), touched: s.touched, lifted: s.lifted, turns: map[string]int{}, keys: map[string]bool{},
		boot: time.Second, respawn: s.random.IntN(3) > 0,
	}
	s.edit("good")
	check(t, errors.Join(s.world.setRelease(record.KeptPackage, "first"), s.world.setRelease(record.KeptState, "first")))
	s.world.startAt = time.Now()
	return s
}

func (s *simulation) logf(format string, args ...any) {
	s.t.Logf("%7v "+format, append([]any{time.Since(s.began)}, args...)...)
}

func (s *simulation) broken(promise int, format string, args ...any) {
	s.t.Errorf("%7v promise %d: "+format, append([]any{time.Since(s.began), promise}, args...)...)
}

func (s *simulation) text(kind string) string {
	s.edits++
	return fmt.Sprintf(`{"%s": %d}`, kind, s.edits)
}

func (s *simulation) edit(kind string) {
	s.world.do(func() { check(s.t, os.WriteFile(s.world.file, []byte(s.text(kind)), 0o600)) })
}

// simDaemon is one life of the daemon.
type simDaemon struct {
	restarts *restart.Manager
	kill     context.CancelFunc
	dead     <-chan struct{}
	loops    sync.WaitGroup
	// callsUntilKill counts down the calls to the gateway until the daemon is killed at one. 0 is never.
	callsUntilKill atomic.Int32
}

func (d *simDaemon) isDead() bool {
	select {
	case <-d.dead:
		return true
	default:
		return false
	}
}

func (d *simDaemon) mayDie() bool {
	if d.callsUntilKill.Load() > 0 && d.callsUntilKill.Add(-1) == 0 {
		d.kill()
	}
	return d.isDead()
}

func (s *simulation) startDaemon() {
	ctx, kill := context.WithCancel(s.t.Context())
	d := &simDaemon{kill: kill, dead: ctx.Done()}
	g, nudge := simGateway{s.world, d}, make(chan struct{}, 1)
	tracker := func() incident.Tracker { return incident.NewTracker(notify.NewRoutes(s.cfg), incident.Wording{}) }
	reporter := incident.NewReporter(s.store, tracker, strings.Clone, slog.New(slog.DiscardHandler))
	cfg := new(loop.Observable[*config.Config])
	cfg.Set(s.cfg)
	logError := func(activity string, err error) {
		if err != nil && !d.isDead() {
			s.t.Errorf("cannot %s: %v", activity, err)
		}
	}
	d.restarts = restart.New(restart.Options{
		Store: s.store, ConfigsDir: filepath.Join(s.dir, "configs"), UpdatesDir: filepath.Join(s.dir, "updates"),
		Config: cfg.Get, Incidents: tracker, NotifyOwner: reporter.Notify, LogError: logError,
		OnGatewayBack: func() {},
		FindGateway:   func(context.Context) (restart.Gateway, error) { return g, nil },
		OnProgress: func() {
			loop.Offer(nudge, struct{}{})
		},
	})
	d.loops.Go(func() { _ = d.restarts.Run(ctx, func() {}) })
	d.loops.Go(func() {
		w := newWatcher(ctx, Options{Store: s.store, Restarts: d.restarts, Config: cfg, Incidents: reporter, LogError: logError})
		for noted := ""; ctx.Err() == nil; loop.Sleep(ctx, w.interval(), nudge) {
			w.step(ctx, g, time.Now(), true)
			if w.machine.serving() && w.machine.outage.over && noted != w.last.Service.StartID {
				noted = w.last.Service.StartID
				d.restarts.MarkGoodIfRunning(ctx, g, w.last.Observation, false)
			}
		}
	})
	s.daemon, s.excusedAt = d, time.Now()
}

func (s *simulation) play() {
	defer s.store.Close()
	s.startDaemon()
	s.pass(4 * time.Second)
	for range 1 + s.random.IntN(6) {
		s.injectFault()
		gaps := []time.Duration{0, 200 * time.Millisecond, time.Second, 3 * time.Second, 8 * time.Second, 30 * time.Second}
		s.pass(gaps[s.random.IntN(len(gaps))])
	}
	s.daemon.callsUntilKill.Store(0)
	// The outage is left to run for a while, so that a missing alert shows.
	for began := time.Now(); !s.excused() && time.Since(began) < alertWithin+10*time.Second; {
		s.pass(time.Second)
	}
	s.mend()
	for began := time.Now(); !s.settled() && time.Since(began) < 4*time.Minute; {
		s.pass(time.Second)
	}
	s.checkTheEnd()
	s.daemon.kill()
	s.daemon.loops.Wait()
}

// injectFault puts in one fault, or one ordinary request.
func (s *simulation) injectFault() {
	w, kind := s.world, []string{"good", "good", invalidConfig, fatalConfig}[s.random.IntN(4)]
	request := func(candidate []byte) { s.submit(record.Request{NoRehearsal: s.random.IntN(2) == 0}, candidate) }
	update := func() { s.submit(record.Request{UpdateTo: fmt.Sprint(kind, s.random.Uint32())}, nil) }
	byOwner := func(stop bool) {
		w.do(func() {
			w.stopped, w.byOwner, s.ownerActedAt = stop, stop, time.Now()
			w.stop()
		})
	}
	faults := []struct {
		name string
		do   func()
	}{
		{"a request", func() { request(nil) }},
		{"a request with a config that is " + kind, func() { request([]byte(s.text(kind))) }},
		{"an edit that is " + kind + ", and a request", func() { s.edit(kind); request(nil) }},
		{"a request, and a daemon that dies on the way", func() {
			s.daemon.callsUntilKill.Store(1 + s.random.Int32N(12))
			request([]byte(s.text(kind)))
		}},
		{"an edit that is " + kind + ", and the gateway restarts itself", func() { s.edit(kind); byOwner(false) }},
		{"an update to a release that is " + kind, update},
		{"an update to a release that is " + kind + ", and a daemon that dies on the way", func() {
			s.daemon.callsUntilKill.Store(1 + s.random.Int32N(16))
			update()
		}},
		{"an update to a release that is " + kind + ", and a crash soon after", func() {
			update()
			s.pass(10 * time.Second)
			s.crash(false)
		}},
		{"an undo", s.undo},
		{"the daemon is killed", func() { s.daemon.kill() }},
		{"the daemon will die at some step", func() { s.daemon.callsUntilKill.Store(1 + s.random.Int32N(4)) }},
		{"the gateway crashes", func() { s.crash(false) }},
		{"the gateway freezes", func() { w.do(func() { cmp.Or(w.process, &process{}).frozen = true }) }},
		{"another program takes the port", func() { s.crash(true) }},
		{"the owner stops it", func() { byOwner(true) }},
		{"the owner restarts it", func() { byOwner(false) }},
		{"starts and drains are slow", func() {
			w.do(func() { w.boot, w.drain = simStartTimeout-2*time.Second, simStopTimeout-2*time.Second })
		}},
		{"a pause begins or ends", func() { s.setPause(!s.paused.Load()) }},
	}
	fault := faults[s.random.IntN(len(faults))]
	s.logf("%s", fault.name)
	fault.do()
}

func (s *simulation) submit(request record.Request, candidate []byte) {
	request.ID = fmt.Sprint("r", s.random.Uint32())
	request.Task = request.ID
	_, _ = s.daemon.restarts.Submit(s.t.Context(), request, candidate, false) // the store has what came of it
}

func (s *simulation) undo() {
	choices, err := s.daemon.restarts.UndoChoices(s.t.Context(), simGateway{s.world, s.daemon})
	if _, refused := errors.AsType[record.Refusal](err); !refused {
		check(s.t, err)
	}
	if n := slices.IndexFunc(choices, func(c record.UndoChoice) bool { return c.Default }); n >= 0 {
		s.submit(record.Request{UndoTo: choices[n].ID}, nil)
	}
}

func (s *simulation) crash(portTaken bool) {
	s.world.do(func() {
		s.world.portTaken = s.world.portTaken || portTaken
		if s.world.process != nil {
			s.world.end("killed by SIGSEGV", time.Now())
		}
	})
}

func (s *simulation) setPause(on bool) {
	var pause *record.Pause
	if on {
		pause = &record.Pause{Since: time.Now()}
	}
	check(s.t, s.store.Update(s.t.Context(), func(tx *store.Tx) error { return tx.SetPause(pause) }))
	s.world.do(func() { s.ownerActedAt = time.Now() })
	s.paused.Store(on)
}

// mend takes away what only the owner can. The rest is clawsup's to put right.
func (s *simulation) mend() {
	s.logf("the owner comes back")
	s.setPause(false)
	s.world.do(func() {
		s.world.portTaken = false
		if s.world.byOwner {
			s.world.stopped, s.world.byOwner = false, false
			s.world.stop()
		}
	})
}

// pass lets time go by. Meanwhile a killed daemon is started again, and the outbox is sent.
func (s *simulation) pass(d time.Duration) {
	const tick = 500 * time.Millisecond
	for end := time.Now().Add(d); ; {
		synctest.Wait()
		if s.daemon.isDead() {
			s.daemon.loops.Wait()
			s.logf("the daemon has died, and is started again")
			time.Sleep(time.Duration(s.random.IntN(3)) * time.Second)
			s.startDaemon()
		}
		s.deliver()
		s.checkAlerted()
		if !time.Now().Before(end) {
			return
		}
		time.Sleep(min(tick, time.Until(end)))
	}
}

func (s *simulation) serving() (serving bool) {
	s.world.do(func() { serving = s.world.serving() })
	return serving
}

func (s *simulation) deliver() {
	_, err := incident.NewTracker(notify.NewRoutes(s.cfg), incident.Wording{}).Tick(s.t.Context(), s.store, time.Now())
	check(s.t, err)
	for sent := true; sent; {
		waiting, err := s.store.NextMessages(s.t.Context())
		check(s.t, err)
		sent = false
		for _, m := range waiting {
			if m.Channel == record.GatewayChannel && !s.serving() {
				continue
			}
			m.Delivery, sent = record.DeliveryDelivered, true
			if m.Channel != record.GatewayChannel {
				s.delivered[m.ID], s.told = m, append(s.told, m.Text)
				s.logf("  told: %.100q", m.Text)
			}
			if m.Channel != record.GatewayChannel && strings.HasPrefix(m.ID, "incident-") {
				s.lastNotice = m.Kind
			}
			check(s.t, s.store.Update(s.t.Context(), func(tx *store.Tx) error { return tx.SaveAttempt(m, nil) }))
		}
	}
}

// hears reports whether the gateway serves, with its channel on.
func (s *simulation) hears() (hears bool) {
	s.world.do(func() { hears = s.world.serving() && !s.world.process.suppressed })
	return hears
}

// settled reports whether the gateway serves with its channel on, and nothing is open.
func (s *simulation) settled() bool {
	if !s.hears() {
		return false
	}
	restarts, err := s.store.OpenRestarts(s.t.Context())
	check(s.t, err)
	incidents, err := s.store.OpenIncidents(s.t.Context())
	check(s.t, err)
	for _, i := range incidents {
		if i.Subject == subjectGateway {
			return false
		}
	}
	return len(restarts) == 0
}

// touched checks one act of clawsup on the gateway. The world is locked.
func (s *simulation) touched(verb string, p *process) {
	s.logf("  clawsup: %s", verb)
	open, err := s.store.OpenRestarts(context.Background())
	var r record.Restart
	for _, o := range open {
		if o.State == record.RestartRestarting || o.State == record.RestartVerifying {
			r = o
		}
	}
	now, w := time.Now(), s.world
	switch {
	case err != nil || len(r.Starts) == 0 && (r.UpdateTo == "" || r.Before == nil):
		s.broken(1, "%s with no record of it on disk (%v)", verb, err)
	case p != nil && p.pid == foreignPID:
		s.broken(4, "another program was killed")
	case verb == "kill" && !p.goneAt.IsZero() && !p.frozen && now.Sub(p.askedAt) < simStopTimeout:
		s.broken(4, "a draining gateway was killed after %v", now.Sub(p.askedAt))
	case r.Update != nil && r.UpdateTo == "" && r.UndoTo == "": // a failed probation
	case r.Recovery == nil && !r.Admitted():
		s.broken(1, "%s before the checkpoint", verb)
	case r.Recovery == nil && len(r.Starts) == 1 && w.serving() && verb == "restart" &&
		strings.Contains(w.config(), invalidConfig) && configs.Hash(simGateway{world: w}) == r.ConfigHash:
		s.broken(1, "a serving gateway was stopped for an invalid config")
	case r.Recovery == nil:
	case s.paused.Load() && r.CreatedAt.After(s.ownerActedAt):
		s.broken(4, "%s during a pause", verb)
	case w.byOwner && w.process == nil, w.byOwner && r.CreatedAt.After(s.ownerActedAt):
		s.broken(4, "%s of a gateway that its owner stopped", verb)
	case p != nil && !p.frozen && p.readyAt.After(now) && now.Sub(p.born) < simStartTimeout &&
		!p.doomed() && !w.portTaken && len(r.Starts) == 1:
		s.broken(4, "%s of a gateway that has been starting for %v", verb, now.Sub(p.born))
	case w.serving() && len(r.Starts) == 1:
		s.broken(4, "%s of a gateway that serves", verb)
	}
}

func (s *simulation) lifted() {
	s.logf("  clawsup: start the channel")
	if s.paused.Load() && time.Now().After(s.ownerActedAt) {
		s.broken(4, "a channel was started during a pause")
	}
}

// alertWithin allows for a drain and three starts, each to its limit, and for the daemon to die meanwhile.
const alertWithin = 2*simStopTimeout + 3*simStartTimeout + startingAlertDelay

// excused reports whether there is nothing to alert the owner to.
func (s *simulation) excused() (excused bool) {
	s.world.do(func() { excused = s.world.serving() || s.world.byOwner })
	return excused || s.paused.Load()
}

// checkAlerted wants the owner to know of a long outage, by the channel that needs no gateway.
func (s *simulation) checkAlerted() {
	if s.excused() {
		s.excusedAt = time.Now()
	}
	if time.Since(s.excusedAt) < alertWithin {
		return
	}
	s.excusedAt = time.Now()
	open, err := s.store.OpenIncidents(s.t.Context())
	check(s.t, err)
	for _, i := range open {
		tookOverAnAlert := i.Code == incident.CrashLoop.Code && s.lastNotice == record.KindAlert
		if s.delivered["incident-"+i.ID+"-1"].Kind == record.KindAlert || tookOverAnAlert {
			return
		}
	}
	s.broken(3, "the gateway has been out for %v, and no alert has arrived; open: %+v", alertWithin, open)
}

func (s *simulation) checkTheEnd() {
	s.deliver()
	all, err := s.store.Restarts(s.t.Context(), time.Time{}, 1000)
	check(s.t, err)
	var recoveries []time.Time
	for _, r := range all {
		wakes := 0
		for text, n := range s.world.turns {
			if strings.Contains(text, r.ID+",") {
				wakes += n
			}
		}
		switch _, told := s.delivered["restart-"+r.ID+"-resume"]; {
		case !r.State.Ended():
			s.broken(1, "restart %s is still %s", r.ID, r.State)
		case r.Recovery != nil && wakes > 0:
			s.broken(4, "a recovery woke the model")
		case r.Recovery != nil:
			recoveries = append(recoveries, r.CreatedAt)
		case r.Admitted() && !told:
			s.broken(1, "restart %s ended %s, and nobody was told", r.ID, r.State)
		case wakes > 1, wakes == 0 && r.Woken, wakes == 0 && len(r.Starts) > 0 && r.Wake.State != record.WakeRetired:
			s.broken(1, "restart %s woke the agent %d times: %+v", r.ID, wakes, r.Wake)
		}
	}
	for i, at := range recoveries {
		if n := i + s.cfg.Watch.Budget; n < len(recoveries) && at.Sub(recoveries[n]) < s.cfg.Watch.BudgetWindow.Duration {
			s.broken(4, "%d recoveries within %v", n-i+1, at.Sub(recoveries[n]))
		}
	}
	if program, state := s.world.releaseOf(record.KeptPackage), s.world.releaseOf(record.KeptState); program != state {
		s.broken(1, "the package is of the release %q, and the state of %q", program, state)
	}
	if !s.settled() {
		open, _ := s.store.OpenIncidents(s.t.Context())
		s.broken(1, "with every fault mended, serving is %v on %s, and these are open: %+v", s.serving(), s.world.config(), open)
	}
}
