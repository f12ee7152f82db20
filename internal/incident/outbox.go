package incident

import (
	"context"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

const (
	// fromOutbox tells these incidents from those of the same code that a job's watchdog raises.
	fromOutbox = "outbox"
	// chatMemory is how long a chat counts as failing when nothing more is sent to it.
	chatMemory = 24 * time.Hour
)

// reviewOutbox keeps one notification_missing for each place that is failing.
func (b Tracker) reviewOutbox(ctx context.Context, st *store.Store, now time.Time) error {
	failures, err := st.Failures(ctx)
	if err != nil {
		return err
	}
	for _, f := range failures {
		if b.routes.Has(f.Channel) && (f.Channel != record.GatewayChannel || now.Sub(f.At) < chatMemory) {
			problem, report := failureReport(f)
			err = b.Set(ctx, st, problem, true, report, now)
		} else {
			err = st.Update(ctx, func(tx *store.Tx) error {
				if err := tx.ForgetFailure(f.Place); err != nil {
					return err
				}
				report := Report{Subject: f.Place, Owner: fromOutbox, Action: "no longer sends messages there"}
				return b.apply(tx, observation(NotificationMissing, false, report, now), now)
			})
		}
		if err != nil {
			return err
		}
	}

	unsettled, err := st.UnsettledIncidents(ctx)
	for _, i := range unsettled {
		failing := slices.ContainsFunc(failures, func(f record.Failure) bool { return f.Place == i.Subject })
		if err == nil && i.Code == NotificationMissing.Code && i.OwnedBy(fromOutbox) && !failing {
			const action = "is delivering there again; `clawsup notify retry` resends any message that was refused"
			err = b.Set(ctx, st, NotificationMissing, false, Report{Subject: i.Subject, Owner: fromOutbox, Action: action}, now)
		}
	}
	return err
}

func failureReport(f record.Failure) (Problem, Report) {
	problem := NotificationMissing
	if f.Channel == record.GatewayChannel {
		problem.HiddenBy = append([]string{ChannelDown.Code, GatewayAuth.Code}, GatewayAway...)
	}
	report := Report{
		Subject: f.Place,
		Detail:  "Sending to " + f.Place + " keeps failing: " + f.Answer,
		Action:  "keeps the messages, and retries slowly",
		Owner:   fromOutbox,
		Since:   f.Since,
		avoid:   f.Place,
	}
	if f.Refused {
		report.Detail, report.Action = f.Place+" refused it: "+f.Answer, "keeps the message, and does not send it again unasked"
	}
	return problem, report
}
