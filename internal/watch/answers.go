package watch

import (
	"cmp"
	"time"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

// noteDeliveries takes in what became of the outbound messages. Any later delivery shows that a failed reply's cause is gone.
func (e *agentEvidence) noteDeliveries(activity openclaw.Activity, summary openclaw.Summary, now time.Time) {
	recording := activity.Recording
	e.lastDelivery = latest(e.lastDelivery, recording.Delivered, activity.LastSent)
	if recording.ReplyFailed.After(latest(e.ReplyFailedAt, e.lastDelivery)) && !recording.ReplyFailed.After(now) {
		e.ReplyFailedAt, e.ReplyChannel = recording.ReplyFailed, recording.ReplyChannel
	}
	if e.lastDelivery.After(e.ReplyFailedAt) {
		e.ReplyFailedAt, e.ReplyChannel = time.Time{}, ""
	}
	e.lastUndelivered = latest(e.lastUndelivered, recording.DeliveryFailed)
	if !recording.Detailed { // the queue says it later, and only of its oldest message
		for _, queue := range summary.Undelivered {
			e.lastUndelivered = latest(e.lastUndelivered, queue.Oldest)
		}
	}
}

func (e *agentEvidence) answers(now time.Time) record.Ability {
	switch {
	case !e.ReplyFailedAt.IsZero():
		return failing("its latest reply was not delivered on "+cmp.Or(e.ReplyChannel, "its channel"), e.ReplyFailedAt)
	case e.lastUndelivered.After(e.lastDelivery): // a job may just name a wrong chat
		return unknown("the latest message was not delivered", e.lastUndelivered)
	case e.lastDelivery.IsZero():
		return unknown("no reply has been seen yet", time.Time{})
	case now.Sub(e.lastDelivery) > evidenceLife:
		return unknown("its last delivery was long ago", e.lastDelivery)
	}
	return ok("its latest message was delivered", e.lastDelivery)
}

func (e *agentEvidence) repliesReport() incident.Report {
	return incident.Report{
		Subject: subjectAgent, Since: e.ReplyFailedAt, Action: noRestart,
		Detail: "The agent replied, but " + cmp.Or(e.ReplyChannel, "the chat") + " did not take it. Nothing has been delivered since.",
	}
}
