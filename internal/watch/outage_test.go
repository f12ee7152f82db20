package watch

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clawsup/clawsup/internal/config"
)

// story plays a fixed script on the simulation, under a manager that starts the gateway again after a death.
func story(t *testing.T, play func(s *simulation)) {
	t.Helper()
	cfg, err := config.Parse("config.toml", []byte(simConfig))
	check(t, err)
	synctest.Test(t, func(t *testing.T) {
		s := newSimulation(t, cfg, 0)
		defer s.store.Close()
		s.world.respawn = true
		s.startDaemon()
		defer func() {
			s.daemon.kill()
			s.daemon.loops.Wait()
		}()
		s.pass(2 * time.Second)
		play(s)
	})
}

// dieAfter lets the gateway serve for each of the lives, and kills it at the end of each.
func (s *simulation) dieAfter(lives ...time.Duration) {
	for _, life := range lives {
		for !s.serving() {
			s.pass(time.Second)
		}
		s.pass(life)
		s.crash(false)
	}
}

// wantTold compares all that the owner was told with "alert gateway_down, Resolved gateway_down".
func (s *simulation) wantTold(want string) {
	s.t.Helper()
	var got []string
	for _, text := range s.told {
		if m := regexp.MustCompile(`(?s)^(Resolved|Only partly over|).*\n\((\w+), gateway; id `).FindStringSubmatch(text); m != nil {
			got = append(got, cmp.Or(m[1], "alert")+" "+m[2])
		}
	}
	if strings.Join(got, ", ") != want {
		s.t.Errorf("the owner was told %q, want %q", got, want)
	}
}

func (s *simulation) wantOpen(want ...string) {
	s.t.Helper()
	open, err := s.store.OpenIncidents(s.t.Context())
	check(s.t, err)
	var got []string
	for _, i := range open {
		got = append(got, i.Code)
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("the open incidents are %q, want %q", got, want)
	}
}

func TestCrashLoopOfAnyPaceIsOneAlert(t *testing.T) {
	for life, want := range map[time.Duration]string{
		time.Second:      "alert crash_loop",
		8 * time.Second:  "alert crash_loop",
		20 * time.Second: "alert gateway_down",
		3 * time.Minute:  "alert gateway_down",
	} {
		t.Run(life.String(), func(t *testing.T) {
			story(t, func(s *simulation) {
				s.dieAfter(life-time.Second, life, life, life, life)
				s.pass(life)
				s.wantTold(want)
				s.wantOpen("crash_loop")
				s.pass(life + 10*time.Second)
				s.wantTold(want + ", Resolved crash_loop")
				s.wantOpen()
			})
		})
	}
}

func TestSingleCrashIsToldPromptly(t *testing.T) {
	const alert, both = "alert gateway_down", "alert gateway_down, Resolved gateway_down"
	for life, want := range map[time.Duration]string{time.Second: both, time.Minute: alert, provenAfter + time.Second: both} {
		t.Run(life.String(), func(t *testing.T) {
			story(t, func(s *simulation) {
				s.dieAfter(life)
				s.pass(10 * time.Second)
				s.wantTold(want)
				s.wantOpen()
				s.pass(3 * time.Minute)
				s.wantTold(both)
			})
		})
	}
}

func TestNewDaemonDoesNotEndACrashLoop(t *testing.T) {
	story(t, func(s *simulation) {
		const life = 20 * time.Second
		s.dieAfter(life, life, life)
		s.pass(5 * time.Second)
		s.daemon.kill()
		s.dieAfter(life, life)
		s.pass(life)
		s.wantTold("alert gateway_down")
		s.pass(time.Minute)
		s.wantTold("alert gateway_down, Resolved crash_loop")
	})
}

func TestBreakerIsLiftedOnceTheGatewayStaysUp(t *testing.T) {
	story(t, func(s *simulation) {
		s.dieAfter(5*time.Second, 5*time.Second, 5*time.Second)
		s.pass(8 * time.Second)
		if !s.serving() || s.hears() {
			t.Error("the channel was started while the loop might still last")
		}
		s.setPause(true)
		s.pass(time.Minute)
		s.wantTold("alert crash_loop")
		s.setPause(false)
		s.pass(3 * time.Second)
		if !s.hears() {
			t.Error("the channel is still off")
		}
		s.wantTold("alert crash_loop, Resolved crash_loop")
	})
}

func TestOutageIsNotResolvedWithoutItsChannel(t *testing.T) {
	for mended, want := range map[bool]string{true: "Resolved crash_loop", false: "Only partly over crash_loop"} {
		story(t, func(s *simulation) {
			s.world.do(func() { s.world.channelBroken = true })
			s.dieAfter(time.Second, time.Second, time.Second)
			s.pass(minConnectTime)
			s.wantTold("alert crash_loop")
			s.world.do(func() { s.world.channelBroken = !mended })
			s.pass(minConnectTime)
			s.wantTold("alert crash_loop, " + want)
			s.wantOpen() // which would hide channel_down
		})
	}
}

func TestOutageIsToldAgainOnlyForANewCause(t *testing.T) {
	freeze := func(s *simulation) { s.world.do(func() { s.world.process.frozen = true }) }
	takePort := func(s *simulation) { s.crash(true) }
	freePort := func(s *simulation) { s.world.do(func() { s.world.portTaken = false }) }
	spoil := func(s *simulation) { s.world.do(func() { s.world.installBroken = true }) }
	crash := func(s *simulation) { s.crash(false) }
	for want, steps := range map[string][][]func(*simulation){
		"alert port_taken, Resolved port_taken":     {{takePort}, {freePort}},
		"alert gateway_hung, Resolved gateway_hung": {{freeze}},
		"alert gateway_down":                        {{spoil, crash}},
		"alert gateway_down, alert port_taken":      {{spoil, crash}, {takePort}},
		"alert port_taken, alert gateway_down":      {{takePort}, {spoil, freePort}},
		"alert gateway_hung, alert gateway_down":    {{spoil, freeze}},
	} {
		t.Run(want, func(t *testing.T) {
			story(t, func(s *simulation) {
				s.world.do(func() { s.world.respawn = false })
				s.pass(time.Minute)
				for _, step := range steps {
					for _, do := range step {
						do(s)
					}
					s.pass(90 * time.Second)
				}
				s.wantTold(want)
			})
		})
	}
}
