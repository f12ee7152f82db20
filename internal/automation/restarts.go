package automation

import (
	"fmt"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// restartsRead is how many of the latest restarts a poll knows of.
const restartsRead = 20

// shutdownError matches the error of a run that the gateway gave up as it stopped.
var shutdownError = pattern.New(`(?i)abort|shutting down|shutdown|restart|draining|SIGTERM`)

// stoppedGateway reports whether r stopped a gateway, even one too busy to answer its probe. A recovery from a crash found none.
func stoppedGateway(r record.Restart) bool {
	if len(r.Starts) == 0 {
		return false
	}
	return r.Starts[0].Serving || r.Starts[0].Listener.PID != 0 || r.Recovery != nil && r.Recovery.Hung.PID != 0
}

// restartThatCutOff returns the restart that ended a run, or nil. A run that is killed with
// its gateway is given an end by the next one, which may be after the restart is over.
func restartThatCutOff(row openclaw.CronRun, restarts []record.Restart) *record.Restart {
	givenUp := (row.Outcome == openclaw.OutcomeError || row.Outcome == openclaw.OutcomeSkipped) && shutdownError().MatchString(row.Error)
	if row.Outcome != openclaw.OutcomeInterrupted && !givenUp {
		return nil
	}
	for _, r := range slices.Backward(restarts) {
		underStop := func(s record.Start) bool {
			return !row.EndedAt.Before(s.At.Add(-clockSlack)) && (row.StartedAt.Before(s.At) || row.StartedAt.Before(s.StoppedAt))
		}
		if stoppedGateway(r) && slices.ContainsFunc(r.Starts, underStop) {
			return &r
		}
	}
	return nil
}

// restartDuring returns the restart that had the gateway out of service at t, or nil.
func restartDuring(t time.Time, restarts []record.Restart) *record.Restart {
	for _, r := range restarts {
		// The resume step begins when the new gateway serves.
		back := slices.IndexFunc(r.Steps, func(s record.Step) bool { return s.Name == record.StepResume })
		over := back >= 0 && t.After(r.Steps[back].StartedAt) || r.State.Ended() && t.After(r.EndedAt)
		if stoppedGateway(r) && !t.Before(r.Starts[0].At) && !over {
			return &r
		}
	}
	return nil
}

func describeRestart(r record.Restart) string {
	return fmt.Sprintf("clawsup's restart %s (%s)", r.ID, prose.Truncate(excerpt(r.Task), 80))
}
