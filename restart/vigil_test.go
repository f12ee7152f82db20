package restart

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
)

// sight reads "RUN:PHASE:ANSWER". Run 0 is the old gateway, and run "-" has no manager to name it.
func sight(word string) record.Sighting {
	parts := strings.Split(word, ":")
	s := record.Sighting{Service: record.Service{Phase: record.ServicePhase(parts[1])}, Health: record.Health{Answer: record.Answer(parts[2])}}
	process := record.Process{PID: 100 + int(parts[0][0])}
	if s.Service.Phase != record.ServiceUnknown {
		s.Service.Run, s.Service.Exit = "run"+parts[0], "exit 1"
	}
	if s.Service.Phase == record.ServiceRunning || s.Service.Phase == record.ServiceStopping {
		s.Service.PID = process.PID
	}
	switch s.Health.Answer {
	case record.AnswerClosed:
	case record.AnswerForeign:
		s.Listener.PID, s.Stranger = 7, "nc (pid 7)"
	default:
		s.Listener, s.Socket = process, "socket"+parts[0]
	}
	return s
}

func TestVigil(t *testing.T) {
	cfg, err := config.Parse("config.toml", nil)
	if err != nil {
		t.Fatal(err)
	}
	const old, drain, boot, up = "0:running:ready ", "0:stopping:draining ", "1:running:closed ", "1:running:ready"
	for _, tt := range []struct{ name, complaint, script, want string }{
		{"the old gateway is never taken for the new", "", old + "0:running:ready*300", ""},
		{"a new one must settle", "", old + drain + boot + up + "*3", ""},
		{"and then counts", "", old + drain + boot + up + "*4", "accepted"},
		{"with a channel down too", "", old + "1:running:degraded*4", "accepted"},
		{"each process settles for itself", "", old + up + "*3 2:running:ready*3", ""},
		{"a long drain and a slow boot", "", old + "0:stopping:draining*320 1:running:closed*290 " + up + "*4", "accepted"},
		{"a drain past its limit", "", old + "0:stopping:draining*332 " + up + "*4", "killed accepted"},
		{"a boot past its limit", "", old + "1:running:starting*303", "not ready within 5m"},
		{"one death is bad luck", "", old + boot + "1:waiting:closed*5 2:running:ready*4", "accepted"},
		{"two are a failure", "", old + boot + "1:waiting:closed 2:running:closed 2:waiting:closed", "died at start (exit 1)"},
		{"even unseen", "", old + boot + "2:running:closed 3:running:closed", "died at start"},
		{"and one when the manager gives up", "", old + "1:failed:closed", "died at start (exit 1)"},
		{"a slow ExecStartPre is no death", "", old + "1:waiting:closed*60 " + up + "*4", "accepted"},
		{"a stranger on the port", "", old + "1:running:foreign", "blameless: the port is held by nc"},
		{"the owner stops it", "", old + boot + "1:stopped:closed", "blameless: someone stopped"},
		{"a manager that refuses", "access denied", old + "0:running:ready*5", "blameless: the old gateway was not stopped: access denied"},
		{"a command that grumbles and works", "exit 1", "0:unknown:ready 0:unknown:closed*60 1:unknown:ready*4", "accepted"},
		{"a command that does nothing", "", "0:unknown:ready 0:unknown:ready*302", "blameless: the old gateway is still there"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			words, now := strings.Fields(tt.script), time.Unix(1e9, 0)
			var j job
			j.addStart(sight(words[0]), "", false)
			v := newVigil(*j.start(), cfg.Gateway, now)
			v.complaint = tt.complaint
			var got string
			for _, word := range words[1:] {
				word, times, _ := strings.Cut(word, "*")
				count := 1
				_, _ = fmt.Sscan(times, &count) // once, if it does not say
				for ; count > 0 && strings.TrimPrefix(got, "killed ") == ""; count-- {
					now = now.Add(time.Second)
					next, failed := v.see(sight(word), now)
					got += map[order]string{killOld: "killed ", accept: "accepted"}[next] + map[bool]string{true: "blameless: "}[failed.blameless] + failed.why
				}
			}
			if !strings.Contains(got, tt.want) || (got == "") != (tt.want == "") || strings.Contains(got, "blameless") != strings.Contains(tt.want, "blameless") {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestVigilDoesNotCountOurOwnSleep(t *testing.T) {
	cfg, err := config.Parse("config.toml", nil)
	if err != nil {
		t.Fatal(err)
	}
	var j job
	j.addStart(sight("0:running:ready"), "", false)
	now := time.Unix(1e9, 0)
	if next, failed := newVigil(*j.start(), cfg.Gateway, now).see(sight("0:stopping:draining"), now.Add(8*time.Hour)); next != wait || failed.why != "" {
		t.Errorf("after a night's sleep: order %d, failure %q", next, failed.why)
	}
}

func TestAStartIsAskedForAgainOnlyIfNothingShowsForIt(t *testing.T) {
	var j job
	j.addStart(sight("0:running:ready"), "", false)
	for word, want := range map[string]bool{
		"0:running:ready": false, "0:stopped:closed": false, "0:stopping:draining": true, "0:waiting:closed": true, "1:running:closed": true, "1:failed:closed": true,
	} {
		if got := asked(*j.start(), sight(word)); got != want {
			t.Errorf("%s: asked is %v", word, got)
		}
	}
}

// A daemon that dies after its own stop leaves the service stopped, which the watch would take for its owner's wish.
func TestOurOwnStopIsUndoneEvenWithAStrangerOnThePort(t *testing.T) {
	cfg, err := config.Parse("config.toml", nil)
	if err != nil {
		t.Fatal(err)
	}
	var j job
	j.addStart(sight("0:running:ready"), "", true)
	now := time.Unix(1e9, 0)
	v := newVigil(*j.start(), cfg.Gateway, now)
	v.mayRevive = true
	if next, failed := v.see(sight("0:stopped:foreign"), now); next != revive || failed.why != "" {
		t.Errorf("at first: order %d, failure %q", next, failed.why)
	}
	if _, failed := v.see(sight("1:running:foreign"), now); !failed.blameless || !strings.Contains(failed.why, "the port is held by nc") {
		t.Errorf("once started: %+v", failed)
	}
}
