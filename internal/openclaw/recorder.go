package openclaw

import (
	"context"
	"slices"
	"strings"
	"time"
)

const (
	// recorderCapacity is how many events the gateway keeps. All are read each time, since it does not add them in order.
	recorderCapacity = 1000
	// replyLag is how long after the end of its turn a reply may be sent, as a heartbeat's is.
	replyLag = 3 * time.Second
)

// Recording is what the gateway's recorder shows of the last few dozen turns since its start. The events name no conversation.
// Each time is that of the latest such event, and is zero if there is none.
type Recording struct {
	// Detailed means that it has calls of the model, and so would have deliveries and progress too.
	// It is false when the recorder is turned off, and on 2026.5.7.
	Detailed bool

	// Handled is when a message from a chat was taken to its end, whatever came of the turn.
	Handled time.Time
	// FailedTurns are the ends of the chat and heartbeat turns that failed.
	FailedTurns                []time.Time
	ModelAnswered, ModelFailed time.Time
	// Progress is when a model answered, or a tool began or ended.
	Progress time.Time

	Delivered, DeliveryFailed time.Time
	// ReplyFailed leaves out the deliveries of cron jobs and of other programs. ReplyChannel is where it happened.
	ReplyFailed  time.Time
	ReplyChannel string
}

type recordedEvent struct {
	Type, Channel, Outcome, Phase, FailureKind string
	TS, DurationMs                             float64
}

// endsTurn reports whether e is the end of a chat's or a heartbeat's turn.
func (e recordedEvent) endsTurn() bool { return e.Type == "message.processed" && e.Channel != "cron" }

func (c *Client) recording(ctx context.Context) (Recording, error) {
	if !c.offers("diagnostics.stability") {
		return Recording{}, nil
	}
	var recorder struct{ Events []recordedEvent }
	err := c.query(ctx, "diagnostics.stability", params{"limit": recorderCapacity}, &recorder)
	return readRecording(recorder.Events), err
}

func readRecording(events []recordedEvent) Recording {
	slices.SortStableFunc(events, func(a, b recordedEvent) int { return timestamp(a.TS).Compare(timestamp(b.TS)) })
	isCall := func(e recordedEvent) bool { return strings.HasPrefix(e.Type, "model.call.") }
	r := Recording{Detailed: slices.ContainsFunc(events, isCall)}
	for _, e := range events {
		at := timestamp(e.TS)
		switch {
		case e.endsTurn():
			r.addTurn(e)
		case e.Type == "model.call.completed":
			r.ModelAnswered, r.Progress = at, at
		case e.Type == "model.call.error" && e.FailureKind != "aborted":
			r.ModelFailed = at
		case e.Phase == "tool_execution_started", e.Type == "exec.process.completed", strings.HasPrefix(e.Type, "tool.execution."):
			r.Progress = at
		case e.Type == "message.delivery.completed":
			r.Delivered = at
		case e.Type == "message.delivery.error":
			r.DeliveryFailed = at
			if isReply(at, events) {
				r.ReplyFailed, r.ReplyChannel = at, e.Channel
			}
		}
	}
	return r
}

func (r *Recording) addTurn(end recordedEvent) {
	if end.Outcome == "error" {
		r.FailedTurns = append(r.FailedTurns, timestamp(end.TS))
	}
	if end.Channel != "unknown" && end.Channel != "heartbeat" && end.Channel != "webchat" {
		r.Handled = timestamp(end.TS)
	}
}

// isReply reports whether a delivery at that time was made during a turn, or just after one.
func isReply(at time.Time, events []recordedEvent) bool {
	return slices.ContainsFunc(events, func(e recordedEvent) bool {
		end := timestamp(e.TS)
		return e.endsTurn() && at.After(end.Add(-millis(e.DurationMs)-replyLag)) && at.Before(end.Add(replyLag))
	})
}
