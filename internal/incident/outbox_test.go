package incident

import (
	"testing"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

func TestOnlyAPlaceThatGetsAlertsStopsTheDeadman(t *testing.T) {
	cfg := &config.Config{Notify: []config.Notify{{Name: "ops"}, {Name: "family", JobsOnly: true}}}
	for channel, want := range map[string]bool{"ops": true, "family": false} {
		w := newWorld(t)
		w.tracker = NewTracker(notify.NewRoutes(cfg), Wording{})
		failure := record.DeliveryFailure{Place: channel, Channel: channel, Destination: channel, Since: w.now, At: w.now}
		must(0, w.store.Update(t.Context(), func(tx *store.Tx) error { return tx.SaveAttempt(record.Message{}, &failure) }))
		w.pass(0)
		if open := w.history(); len(open) != 1 || StopsDeadman(open[0]) != want {
			t.Errorf("a failure of %s gives %+v", channel, open)
		}
	}
}
