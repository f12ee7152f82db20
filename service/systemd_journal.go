package service

import (
	"context"
	"strconv"
	"strings"
	"syscall"

	"github.com/clawsup/clawsup/internal/pattern"
)

// EndedCleanly reports whether the journal shows that an earlier run was replaced
// without having failed. The unit itself forgets that when the next run starts.
func (s *systemd) EndedCleanly(ctx context.Context, startID string) bool {
	log := s.managerLog(ctx, startID)
	return strings.Contains(log, "Scheduled restart job") && !strings.Contains(log, "Failed with result")
}

// RecordedCrash returns how an earlier run ended, if the journal shows that it failed with nobody asking it to stop.
func (s *systemd) RecordedCrash(ctx context.Context, startID string) string {
	return crashInLog(s.managerLog(ctx, startID))
}

// managerLog returns what systemd has said of one run. It is empty if the journal is closed to us.
func (s *systemd) managerLog(ctx context.Context, startID string) string {
	field := "USER_INVOCATION_ID="
	if s.system {
		field = "INVOCATION_ID="
	}
	out, err := systemTool("journalctl").run(ctx, "--quiet", "--output=cat", field+startID)
	if err != nil {
		return ""
	}
	return out
}

var (
	stopAsked = pattern.New(`(?m)^Stopping `)
	mainExit  = pattern.New(`Main process exited, code=(\w+), status=(\d+)`)
)

// crashInLog words the exit as properties.exit does.
func crashInLog(log string) string {
	before, result, failed := strings.Cut(log, "Failed with result '")
	if !failed || stopAsked().MatchString(before) {
		return ""
	}
	result, _, _ = strings.Cut(result, "'")
	switch exit := mainExit().FindStringSubmatch(before); {
	case result == "oom-kill":
		return "killed for lack of memory"
	case exit == nil:
		return result
	case exit[1] == "exited":
		return "exit " + exit[2]
	default:
		signal, _ := strconv.Atoi(exit[2]) // they are digits
		return killedBy(syscall.Signal(signal))
	}
}
