package service

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawsup/clawsup/internal/record"
)

// properties is the output of `systemctl show`.
type properties map[string]string

func parseProperties(out string) properties {
	p := properties{}
	for line := range strings.Lines(out) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		p[key] = value
	}
	return p
}

func (p properties) number(key string) int64 {
	n, _ := strconv.ParseInt(p[key], 10, 64) // systemd leaves out or empties what it does not have
	return n
}

func (p properties) timestamp(event string) int64 { return p.number(event + "TimestampMonotonic") }

func stateProperties() []string {
	return []string{
		"ActiveState", "Result", "Job", "MainPID", "InvocationID", "ExecMainCode", "ExecMainStatus", "TimeoutStopUSec", "NRestarts",
		"ExecMainStartTimestampMonotonic", "ExecMainExitTimestampMonotonic",
		"ActiveExitTimestampMonotonic", "InactiveExitTimestampMonotonic",
	}
}

func (p properties) service() record.Service {
	s := record.Service{
		Phase: p.phase(), PID: int(p.number("MainPID")), StartID: p["InvocationID"], Exit: p.exit(),
		StopTimeout: parseTimespan(p["TimeoutStopUSec"]), Respawns: int(p.number("NRestarts")),
	}
	if s.Phase == record.ServiceFailed && (p["Result"] == "start-limit-hit" || p.waitedToRestart()) {
		s.Exit = strings.TrimSuffix("start limit hit after "+s.Exit, " after ")
	}
	return s
}

func (p properties) phase() record.ServicePhase {
	queued := p.number("Job") != 0
	switch p["ActiveState"] {
	case "active":
		if queued {
			return record.ServiceStopping
		}
		return record.ServiceRunning
	case "reloading", "refreshing":
		return record.ServiceRunning
	case "deactivating":
		if !queued && p.number("MainPID") == 0 && p.timestamp("ExecMainExit") != 0 && !p.askedToStop() {
			return record.ServiceWaiting // it has died, and what it left is being cleared away
		}
		return record.ServiceStopping
	case "activating":
		if p.number("MainPID") != 0 {
			return record.ServiceRunning
		}
		return record.ServiceWaiting
	case "inactive":
		switch {
		case queued:
			return record.ServiceWaiting
		case p.timestamp("ExecMainExit") == 0, p.askedToStop(), p.waitedToRestart():
			return record.ServiceStopped
		}
		return record.ServiceFailed // it ended by itself, and Restart= does not cover that
	case "failed":
		processFailed := slices.Contains([]string{"exit-code", "signal", "core-dump", "timeout"}, p["Result"])
		switch {
		case queued:
			return record.ServiceWaiting
		case p.askedToStop() && !p.waitedToRestart() && processFailed:
			return record.ServiceStopped
		}
		return record.ServiceFailed
	}
	return record.ServiceUnknown
}

// askedToStop reports whether the unit began to stop while its last process
// still ran. systemd keeps no other sign of who ended it.
func (p properties) askedToStop() bool {
	left := p.timestamp("ActiveExit")
	return p.timestamp("ExecMainStart") < left && left < p.timestamp("ExecMainExit")
}

// waitedToRestart reports whether systemd meant to start another process after
// the last one. Result does not show that: it keeps the process's own failure.
func (p properties) waitedToRestart() bool {
	ended := p.timestamp("ExecMainExit")
	return ended != 0 && p.timestamp("InactiveExit") > ended
}

func (p properties) exit() string {
	const exited, killed, dumped = 1, 2, 3 // siginfo's codes
	switch status := int(p.number("ExecMainStatus")); p.number("ExecMainCode") {
	case exited:
		return fmt.Sprintf("exit %d", status)
	case killed, dumped:
		if p["Result"] == "oom-kill" {
			return "killed for lack of memory"
		}
		return killedBy(syscall.Signal(status))
	}
	if result := p["Result"]; result != "success" && result != "start-limit-hit" {
		return result
	}
	return ""
}

func killedBy(sig syscall.Signal) string {
	if name := unix.SignalName(sig); name != "" {
		return "killed by " + name
	}
	return "killed by " + sig.String()
}

// parseTimespan reads a span such as "5min 30s". It returns 0 for "infinity", and for a day or more.
func parseTimespan(span string) time.Duration {
	d, _ := time.ParseDuration(strings.NewReplacer("min", "m", " ", "").Replace(span))
	return d
}
