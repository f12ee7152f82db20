package restart

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// parseObservation reads "RUN:PHASE:ANSWER". Run 0 is the old gateway, and run "-" has no manager to name it.
func parseObservation(word string) record.Observation {
	parts := strings.Split(word, ":")
	var s record.Observation
	s.Service.Phase, s.Health.Answer = record.ServicePhase(parts[1]), record.Answer(parts[2])
	process := record.Process{PID: 100 + int(parts[0][0])}
	if s.Service.Phase != record.ServiceUnknown {
		s.Service.StartID, s.Service.Exit = "run"+parts[0], "exit 1"
	}
	if s.Service.Phase == record.ServiceRunning || s.Service.Phase == record.ServiceStopping {
		s.Service.PID = process.PID
	}
	switch s.Health.Answer {
	case record.AnswerClosed:
	case record.AnswerForeign:
		s.Listener.PID, s.ForeignListener = 7, "nc (pid 7)"
	default:
		s.Listener, s.Socket = process, "socket"+parts[0]
	}
	return s
}

// startOn returns a start in place of the gateway that word shows.
func startOn(word string) record.Start {
	var w worker
	w.addStart(parseObservation(word), "", false)
	return *w.start()
}

// play shows m one observation a second, WORD*N for N seconds, and says what it made of them.
func play(m *startMonitor, now time.Time, words []string) (got string) {
	for _, word := range words {
		word, times, _ := strings.Cut(word, "*")
		count := 1
		_, _ = fmt.Sscan(times, &count) // once, if it does not say
		for ; count > 0 && strings.TrimPrefix(got, "killed ") == ""; count-- {
			now = now.Add(time.Second)
			next, failed := m.judge(parseObservation(word), now)
			got += map[action]string{actKillOld: "killed ", actAccept: "accepted"}[next]
			got += map[bool]string{true: "blameless: "}[failed.blameless] + failed.reason
		}
	}
	return got
}

func TestStartMonitor(t *testing.T) {
	cfg := parseConfig(t, "")
	const old, drain, boot, up = "0:running:ready ", "0:stopping:draining ", "1:running:closed ", "1:running:ready"
	for _, tt := range []struct{ name, managerError, script, want string }{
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
			m := newStartMonitor(startOn(words[0]), cfg.Gateway, now)
			m.managerError = tt.managerError
			got := play(m, now, words[1:])
			sameBlame := strings.Contains(got, "blameless") == strings.Contains(tt.want, "blameless")
			if !strings.Contains(got, tt.want) || (got == "") != (tt.want == "") || !sameBlame {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestStartMonitorDoesNotCountOurOwnSleep(t *testing.T) {
	cfg := parseConfig(t, "")
	now := time.Unix(1e9, 0)
	m := newStartMonitor(startOn("0:running:ready"), cfg.Gateway, now)
	if next, failed := m.judge(parseObservation("0:stopping:draining"), now.Add(8*time.Hour)); next != actWait || failed.reason != "" {
		t.Errorf("after a night's sleep: action %d, failure %q", next, failed.reason)
	}
}

func TestAStartIsAskedForAgainOnlyIfNothingShowsForIt(t *testing.T) {
	for word, want := range map[string]bool{
		"0:running:ready": false, "0:stopped:closed": false,
		"0:stopping:draining": true, "0:waiting:closed": true, "1:running:closed": true, "1:failed:closed": true,
	} {
		if got := restartAlreadyIssued(startOn("0:running:ready"), parseObservation(word)); got != want {
			t.Errorf("%s: restartAlreadyIssued is %v", word, got)
		}
	}
}

// A daemon that dies after its own stop leaves the service stopped, which the watch would take for its owner's wish.
func TestOurOwnStopIsUndoneEvenWithAStrangerOnThePort(t *testing.T) {
	cfg := parseConfig(t, "")
	now := time.Unix(1e9, 0)
	m := newStartMonitor(startOn("0:running:ready"), cfg.Gateway, now)
	m.mayStart = true
	if next, failed := m.judge(parseObservation("0:stopped:foreign"), now); next != actStart || failed.reason != "" {
		t.Errorf("at first: action %d, failure %q", next, failed.reason)
	}
	_, failed := m.judge(parseObservation("1:running:foreign"), now)
	if !failed.blameless || !strings.Contains(failed.reason, "the port is held by nc") {
		t.Errorf("once started: %+v", failed)
	}
}
