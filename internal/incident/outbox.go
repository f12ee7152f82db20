package incident

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

const (
	// outboxOwner tells these incidents from those of the same code that a job's watchdog raises.
	outboxOwner = "outbox"
	// recipientsOwner is for the places that get no alerts, whose failure does not keep the owner from hearing.
	recipientsOwner = "recipients"
	// chatFailureTTL is how long a chat counts as failing when nothing more is sent to it.
	chatFailureTTL = 24 * time.Hour
)

// syncOutbox keeps one notification_missing for each place that is failing.
func (t Tracker) syncOutbox(ctx context.Context, st *store.Store, now time.Time) error {
	failures, err := st.Failures(ctx)
	if err != nil {
		return err
	}
	const recovered = "does not resend a message that was refused, unless you run `clawsup notify retry`"
	faults := map[string][]Fault{} // by owner
	for _, f := range failures {
		owner := outboxOwner
		if f.Destination != "" && !t.routes.CarriesAlerts(f.Destination) {
			owner = recipientsOwner
		}
		if t.routes.HasChannel(f.Channel) && (f.Channel != record.GatewayChannel || now.Sub(f.At) < chatFailureTTL) {
			faults[owner] = append(faults[owner], deliveryFault(f))
			continue
		}
		err := st.Update(ctx, func(tx *store.Tx) error {
			return errors.Join(tx.ForgetFailure(f.Place),
				t.Retire(tx, outboxOwner, f.Place, now), t.Retire(tx, recipientsOwner, f.Place, now))
		})
		if err != nil {
			return err
		}
	}
	return errors.Join(
		t.Sync(ctx, st, Snapshot{Owner: outboxOwner, Faults: faults[outboxOwner], Resolution: recovered}, now),
		t.Sync(ctx, st, Snapshot{Owner: recipientsOwner, Faults: faults[recipientsOwner], Resolution: recovered}, now))
}

func deliveryFault(f record.DeliveryFailure) Fault {
	problem := NotificationMissing
	problem.Title, problem.Over = "Messages to {a channel} are not getting through", "messages get through to {the channel} again"
	if f.Channel == record.GatewayChannel {
		problem.HiddenBy = append([]string{ChannelDown.Code, RepliesFailing.Code, GatewayAuth.Code}, GatewayAway...)
	}
	report := Report{
		Subject:         f.Place,
		Detail:          "Sending keeps failing: " + f.Answer,
		Action:          "keeps the messages, and retries slowly",
		Since:           f.Since,
		SkipDestination: f.Place,
	}
	if chat, isChat := strings.CutPrefix(f.Place, record.GatewayChannel+" "); isChat {
		problem.Title, problem.Over = "Messages to the chat "+chat+" are not getting through", "messages get through to "+chat+" again"
		report.Fix = "Check that the chat's name and id are right and that it has not blocked the bot, then run `clawsup notify retry`."
	}
	if f.Refused {
		report.Detail, report.Action = "It refused one: "+f.Answer, "keeps the message, and does not send it again unasked"
	}
	return Fault{problem, report}
}
