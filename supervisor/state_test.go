package supervisor

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
)

func defaultLimits(t *testing.T) limits {
	t.Helper()
	cfg, err := config.Parse("config.toml", nil)
	check(t, err)
	return limits{cfg.Gateway, cfg.Watch}
}

// sights names the looks that the tests are written in. Each is of the process with this number.
func sights(n int) map[string]look {
	main := record.Process{PID: 100 + n}
	of := func(phase record.ServicePhase, answer record.Answer, change func(*look)) look {
		l := look{restartsInside: true, config: "a"}
		l.Service, l.Health.Answer = record.Service{Phase: phase, Run: fmt.Sprint("run", n)}, answer
		if phase == record.ServiceRunning || phase == record.ServiceStopping {
			if l.main, l.Service.PID = main, main.PID; answer != record.AnswerClosed {
				l.Listener = main
			}
		}
		if change != nil {
			change(&l)
		}
		return l
	}
	exit := func(how string) func(*look) { return func(l *look) { l.Service.Exit = how } }
	const running, closed, silent = record.ServiceRunning, record.AnswerClosed, record.AnswerSilent
	return map[string]look{
		"ready":    of(running, record.AnswerReady, nil),
		"degraded": of(running, record.AnswerDegraded, nil),
		"booting":  of(running, closed, nil),
		"starting": of(running, record.AnswerStarting, nil),
		"draining": of(running, record.AnswerDraining, nil),
		"stopping": of(record.ServiceStopping, silent, nil),
		"silent":   of(running, silent, nil),
		"woken":    of(running, silent, func(l *look) { l.afresh = true }),
		"crashed":  of(record.ServiceWaiting, closed, exit("exit 1")),
		"queued":   of(record.ServiceWaiting, closed, nil),
		"exited":   of(record.ServiceWaiting, closed, exit("exit 0")),
		"dead":     of(record.ServiceFailed, closed, exit("exit 78")),
		"stopped":  of(record.ServiceStopped, closed, nil),
		"paused":   of(record.ServiceFailed, closed, func(l *look) { l.paused = true }),
		"guarded":  of(running, silent, func(l *look) { l.restarting = true }),
		"updating": of(record.ServiceFailed, closed, func(l *look) { l.updating = true }),
		"blind":    of(record.ServiceUnknown, silent, func(l *look) { l.blind, l.Service.Run = true, "" }),
		"stranger": of(record.ServiceFailed, record.AnswerForeign, func(l *look) { l.Listener.PID, l.Stranger, l.Service.Exit = 7, "nc (pid 7)", "exit 1" }),
		"orphan":   of(record.ServiceFailed, record.AnswerReady, func(l *look) { l.Listener, l.Stranger = main, "node" }),
	}
}

// trace plays a script of sights, five seconds apart. "silent*6" repeats one, "next" moves on to a
// new process, and "edit" changes the config. It returns each change of state, each action and each outage.
func trace(t *testing.T, script string) string {
	t.Helper()
	lim, now, n, edited := defaultLimits(t), time.Unix(1e9, 0), 0, false
	var w watchState
	var out []string
	for word := range strings.FieldsSeq(script) {
		name, count := word, 1
		if before, after, repeated := strings.Cut(word, "*"); repeated {
			_, err := fmt.Sscan(after, &count)
			check(t, err)
			name = before
		}
		if name == "next" || name == "edit" {
			n, edited = n+1, edited || name == "edit"
			continue
		}
		l, known := sights(n)[name]
		if !known {
			t.Fatalf("no sight %q", name)
		}
		if edited {
			l.config, l.undoFailing, l.undoDying = "b", true, true
		}
		for range count {
			now = now.Add(lim.ProbeInterval.Duration)
			l.at = now
			was := w
			var want action
			if w, want = w.next(l, lim); w.state != was.state {
				out = append(out, string(w.state))
			}
			if w.outage.kind != noOutage && (was.outage.kind == noOutage || was.outage.over) {
				out = append(out, "!")
			}
			if w.looping != was.looping {
				out = append(out, fmt.Sprint("loop=", w.looping))
			}
			if want != leaveAlone {
				out, w = append(out, []string{startIt: "START", killIt: "KILL", endOrphan: "END", rollBack: "ROLLBACK"}[want]), w.recovering(now, lim)
			}
		}
	}
	return strings.Join(out, " ")
}

func TestWhatTheWatchDoes(t *testing.T) {
	const minute = "ready*12 crashed next "
	for _, tt := range []struct{ name, script, want string }{
		{"five failed probes", "ready silent*5 ready", "healthy degraded healthy"},
		{"six failed probes", "ready silent*6", "healthy degraded hung ! KILL"},
		{"failures are counted afresh after sleep", "ready silent*5 woken silent*4 ready", "healthy degraded healthy"},
		{"a four-minute boot", "booting*40 starting*8 silent*4 ready", "starting healthy"},
		{"a boot that outlasts its limit", "booting*62", "starting hung ! KILL"},
		{"a boot that slept", "booting*59 woken booting*59 ready", "starting healthy"},
		{"a five-minute drain", "ready draining*30 silent*30 exited next booting ready", "healthy draining starting healthy"},
		{"a drain that outlasts its limit", "ready draining*68", "healthy draining hung ! KILL"},
		{"a stop that outlasts its limit is the manager's to end", "ready stopping*80 stopped", "healthy draining hung ! stopped"},
		{"a restart inside the process", "ready booting*20 silent*20 starting ready", "healthy starting healthy"},
		{"a crash that the manager mends", "ready crashed*3 next booting ready*2", "healthy down ! starting healthy"},
		{"a clean exit is a restart", "ready exited next booting ready", "healthy starting healthy"},
		{"the manager gives up", "ready dead", "healthy down ! START"},
		{"a stop by the owner", "ready stopping stopped*500", "healthy draining stopped"},
		{"a pause", "ready paused*500 dead", "healthy paused down ! START"},
		{"an update", "ready updating*100 next booting ready", "healthy down starting healthy"},
		{"a guarded restart", "ready guarded*200 next ready", "healthy starting healthy"},
		{"a channel's outage", "ready degraded*500", "healthy degraded"},
		{"a manager that does not answer", "ready blind*100", "healthy degraded hung !"},
		{"a stranger on the port", "ready stranger*100", "healthy down !"},
		{"an orphan that was seen as the gateway", "ready orphan", "healthy down ! END"},
		{"one that was not", "orphan*100", "down !"},
		{"a loop whose lives fall between two looks", "ready crashed next crashed*3 next crashed", "healthy down ! loop=true"},
		{"one that follows a drain", "ready draining next crashed next crashed next crashed", "healthy draining down ! loop=true"},
		{"a clean exit between two looks is a restart", "ready exited next exited next booting ready", "healthy starting healthy"},
		{"starts that find the port taken are no loop", "ready stranger next stranger next stranger next stranger", "healthy down !"},
		{"a start with no process yet is no death", "ready crashed next queued booting crashed next queued ready*2", "healthy down ! starting down healthy"},
		{"a slow loop", minute + minute + minute + "ready*12", "healthy down ! healthy down ! healthy down ! loop=true healthy"},
		{"and its end", minute + minute + minute + "ready*30", "healthy down ! healthy down ! healthy down ! loop=true healthy loop=false"},
		{"three crashes hours apart", strings.Repeat("ready*999 crashed next ", 3), "healthy down ! healthy down ! healthy down !"},
		{"a slow loop that began with an edit", "ready exited edit " + minute + minute + minute, "healthy starting healthy down ! healthy down ! healthy down ! loop=true ROLLBACK"},
		{"one that began before it", minute + "edit " + minute + minute, "healthy down ! healthy down ! healthy down ! loop=true"},
		{"a restart by itself onto a fatal edit", "ready exited edit booting crashed next booting crashed", "healthy starting down ! starting down ROLLBACK"},
		{"an edit and one unlucky start", "ready exited edit booting crashed next booting ready*2", "healthy starting down ! starting healthy"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := trace(t, tt.script); got != tt.want {
				t.Errorf("got  %s\nwant %s", got, tt.want)
			}
		})
	}
}

func TestAnOutageNamesTheExitThatItsManagerGaveUpOn(t *testing.T) {
	var w watchState
	for _, l := range []look{sights(0)["ready"], sights(0)["crashed"], sights(1)["dead"]} {
		w, _ = w.next(l, defaultLimits(t))
	}
	if want := "its process has ended (exit 78)"; w.outage.detail != want {
		t.Errorf("got %q, want %q", w.outage.detail, want)
	}
}

func TestRecoveryBacksOffAndNeverGivesUp(t *testing.T) {
	const hour, day = 720, 24 * 720 // in probes
	first, all := strings.Count(trace(t, fmt.Sprint("dead*", hour)), "START"), strings.Count(trace(t, fmt.Sprint("dead*", day)), "START")
	if perHour := float64(all-first) / 23; first > 12 || perHour < 5 || perHour > 7 {
		t.Errorf("%d starts in the first hour, and then %.1f an hour; want a few, and then one every ten minutes", first, perHour)
	}
}

// The rules are written here again from the manual, and read only the looks.
func TestWatchNeverHarmsNorOverspends(t *testing.T) {
	lim := defaultLimits(t)
	names := slices.Sorted(maps.Keys(sights(0)))
	type pair struct {
		state record.GatewayState
		event event
	}
	answered, kills := map[pair]bool{}, 0
	for seed := range uint64(300) {
		random, now, n := rand.New(rand.NewPCG(seed, 0)), time.Unix(1e9, 0), 0
		var w watchState
		var acts []time.Time
		// excusedAt is when the process began to start or to drain, and excuse is that limit.
		var excusedAt time.Time
		var excuse time.Duration
		for range 60 {
			if random.IntN(5) == 0 {
				n++
				excusedAt, excuse = now, lim.StartTimeout.Duration
			}
			name := names[random.IntN(len(names))]
			l := sights(n)[name]
			for range []int{1, 1, 2, 7, 70}[random.IntN(5)] {
				now = now.Add(lim.ProbeInterval.Duration)
				l.at = now
				e, was := w.classify(l), w.state
				var want action
				w, want = w.next(l, lim)
				answered[pair{was, e}] = slices.Contains(record.GatewayStates(), w.state)

				switch {
				case name == "starting" && was != record.GatewayStarting && was != record.GatewayHung:
					excusedAt, excuse = now, lim.StartTimeout.Duration
				case name == "draining" && was != record.GatewayDraining && was != record.GatewayHung:
					excusedAt, excuse = now, lim.StopTimeout.Duration
				case l.Health.Answer.Serving(), l.Service.PID == 0:
					excuse = 0
				}
				if want == leaveAlone {
					continue
				}
				untouchable := []string{"ready", "degraded", "stopping", "stopped", "paused", "guarded", "updating", "blind", "stranger", "woken", "crashed", "queued", "exited"}
				if slices.Contains(untouchable, name) || want == killIt && now.Sub(excusedAt) < min(excuse, lim.StartTimeout.Duration) {
					t.Fatalf("seed %d: action %d on %q in the state %s, %v into an excuse of %v", seed, want, name, was, now.Sub(excusedAt), excuse)
				}
				if w, acts = w.recovering(now, lim), append(acts, now); want == killIt {
					kills++
				}
				if over := len(acts) - 1 - lim.budget.Budget; over >= 0 && now.Sub(acts[over]) < lim.budget.BudgetWindow.Duration {
					t.Fatalf("seed %d: %d recoveries within %v", seed, lim.budget.Budget+1, now.Sub(acts[over]))
				}
			}
		}
	}
	for _, state := range record.GatewayStates() {
		for e := range eventCount {
			if !answered[pair{state, e}] {
				t.Errorf("event %d in the state %s was not tried, or led to no state", e, state)
			}
		}
	}
	if kills == 0 {
		t.Error("nothing was ever killed, so the rules were not put to the test")
	}
}

func TestAStallIsToldFromASlowProbe(t *testing.T) {
	due := time.Now()
	if interrupted(due, due.Add(4*time.Second), 9*time.Second) {
		t.Error("a probe that timed out was taken for a stall")
	}
	if !interrupted(due, due.Add(time.Minute), 9*time.Second) {
		t.Error("a stall of a minute was missed")
	}
}

func TestOnlyAnUnbrokenGatewayServesOn(t *testing.T) {
	lim, now := defaultLimits(t), time.Unix(1e9, 0)
	same, next := sights(0), sights(1)
	first, paused := same["ready"], same["ready"]
	first.at, paused.paused = now, true
	before, _ := watchState{}.next(first, lim)
	for name, tt := range map[string]struct {
		look look
		want bool
	}{
		"ready":                      {same["ready"], true},
		"a channel is down":          {same["degraded"], true},
		"a missed probe":             {same["silent"], true},
		"paused, and serving":        {paused, true},
		"paused, and gone":           {same["paused"], false},
		"draining":                   {same["draining"], false},
		"starting in its process":    {same["starting"], false},
		"restarting by itself":       {same["exited"], false},
		"in a guarded restart":       {same["guarded"], false},
		"being updated":              {same["updating"], false},
		"stopped":                    {same["stopped"], false},
		"replaced between two looks": {next["ready"], false},
	} {
		tt.look.at = now.Add(lim.ProbeInterval.Duration)
		if w, _ := before.next(tt.look, lim); w.servesOn(before, tt.look) != tt.want {
			t.Errorf("%s: servesOn is %v", name, !tt.want)
		}
	}
}
