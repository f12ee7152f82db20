package automation

import (
	"testing"

	"github.com/clawsup/clawsup/internal/openclaw"
)

func TestEachCauseOfAFailureIsToldOnce(t *testing.T) {
	timesOut := func(r *openclaw.CronRun, _ *openclaw.Trace) {
		r.Outcome, r.Delivery = openclaw.OutcomeTimeout, openclaw.DeliveryNone
	}
	w := watching(t, "[[notify]]\nname = 'ops'\nkind = 'command'\ncommand = 'true'", "brief")
	for range 2 {
		w.run("brief", loggedOut)
		w.pass(2 * w.cfg.Gateway.PollInterval.Duration)
		w.run("brief", timesOut)
	}
	open, err := w.store.OpenIncidents(t.Context())
	must(t, err)
	if len(open) != 1 || open[0].Track.NotesSent != 2 {
		t.Errorf("want one incident with two alerts, got %+v", open)
	}
}
