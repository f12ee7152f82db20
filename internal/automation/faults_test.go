package automation

import (
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/openclaw"
)

func TestFailingTurnsExplainOnlyTheFailuresAtTheModel(t *testing.T) {
	w := watching(t, "", "before", "during", "slow")
	turnsFail := func(failing bool) {
		must(t, w.tracker().Set(t.Context(), w.store, incident.TurnsFailing, failing, incident.Report{Subject: "agent"}, w.now))
	}
	w.run("before", loggedOut)
	turnsFail(true)
	w.run("during", loggedOut)
	w.run("slow", func(r *openclaw.CronRun, _ *openclaw.Trace) { r.Outcome = openclaw.OutcomeTimeout })
	w.expect("run_failed before, run_failed slow, turns_failing agent")

	turnsFail(false)
	w.pass(10 * time.Minute)
	w.expect("run_failed before, run_failed slow")
	w.run("during", loggedOut)
	w.expect("run_failed before, run_failed during, run_failed slow")
}
