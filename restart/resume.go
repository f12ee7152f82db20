package restart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// resumeTimeout is how long the resume step waits for the chat, and then for the wake. Both go on after it.
const resumeTimeout = 5 * time.Second

// recordResume records the outcome, and frees the gateway for the watch.
func (w *worker) recordResume(ctx context.Context) error {
	w.Outcome, w.Reason = judgeOutcome(w.Restart)
	if w.Outcome == record.RestartCompleted && w.UndoneHash != "" && w.UndoneHash != w.ConfigHash {
		w.opts.LogError("remember an undo", w.history.MarkUndone(ctx, w.UndoneHash))
	}
	w.beginProbation()
	w.conclude(ctx)
	return nil
}

// beginResume opens the resume step, and returns the closing message for it.
func (w *worker) beginResume(ctx context.Context) []record.Message {
	if w.Chat.To == "" && w.Outcome != record.RestartFailed && w.findGateway(ctx) == nil {
		// The old gateway may have been unable to say where the conversation is.
		_ = withConn(ctx, w.gateway, func(ctx context.Context, conn Conn) error { // the wake reports what is wrong
			conversation, err := conn.Conversation(ctx, cmp.Or(w.Session, conn.MainSession()))
			w.Session, w.Chat = cmp.Or(conversation.Key, w.Session), conversation.Chat
			return err
		})
	}
	w.beginStep(record.StepResume)
	w.State, w.Delivery = record.RestartResuming, record.DeliveryPending
	w.scheduleWake()
	return w.routes().ToConversation(closingNote(w.Restart, w.Outcome), w.Chat)
}

// resume ends the restart. The message goes first, so that the agent's reply follows it in the chat.
func (w *worker) resume(ctx context.Context) error {
	noteID := closingNote(w.Restart, w.Outcome).ID
	if w.Outcome != record.RestartFailed {
		w.awaitChat(ctx, noteID, resumeTimeout)
		if err := w.awaitWakeSent(ctx, resumeTimeout); err != nil {
			return err
		}
	}
	if w.Chat.To == "" { // the configured channels are the only ones to tell, so they get a moment
		w.awaitStore(ctx, announceTimeout, func(ctx context.Context) bool {
			delivery, _ := w.opts.Store.Delivery(ctx, noteID)
			return delivery != record.DeliveryPending
		})
	}
	// A channel may still have been connecting when the gateway was verified.
	if w.gateway != nil && slices.ContainsFunc(w.Evidence.Channels, func(c record.ChannelState) bool { return !c.Connected }) {
		if channels, err := readChannels(ctx, w.gateway); err == nil {
			w.Evidence.Channels = channels
		}
	}
	if err := w.trackDelivery(ctx); err != nil {
		return err
	}
	w.endStep(false, resumeDetail(w.Restart))
	w.finish(w.Outcome)
	return w.save(ctx)
}

// follow sees the closing message, the wake and a probation through, which may take long after the restart has ended.
func (w *worker) follow(ctx context.Context) error {
	var nextWake time.Time
	for w.Open() && ctx.Err() == nil {
		changed := w.opts.Store.Changed()
		err := w.trackDelivery(ctx)
		wait := time.Minute
		if err == nil && w.OnProbation() {
			wait, err = w.advanceProbation(ctx)
		}
		if err == nil && w.Wake.State.Open() {
			if !time.Now().Before(nextWake) {
				err = w.advanceWake(ctx)
				nextWake = time.Now().Add(min(max(time.Since(w.Wake.Since)/4, 200*time.Millisecond), 10*time.Second))
			}
			wait = min(wait, time.Until(nextWake))
		}
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(wait):
		}
	}
	return nil
}

// trackDelivery copies the fate of the closing message into the restart: that of the chat's copy, if there is one.
func (w *worker) trackDelivery(ctx context.Context) error {
	if w.Delivery != record.DeliveryPending {
		return nil
	}
	noteID := closingNote(w.Restart, w.Outcome).ID
	inChat, chatErr := w.chatCopy(ctx, noteID)
	delivery, err := w.opts.Store.Delivery(ctx, noteID)
	if inChat.Delivery != record.DeliveryNone {
		delivery = inChat.Delivery
	}
	if err = errors.Join(chatErr, err); err != nil || delivery == w.Delivery {
		return err
	}
	w.Delivery, w.Delivered = delivery, delivery == record.DeliveryDelivered
	return w.save(ctx)
}

func resumeDetail(r record.Restart) string {
	message := map[record.Delivery]string{
		record.DeliveryNone:      "no chat or channel to tell",
		record.DeliveryPending:   "the message waits in the outbox",
		record.DeliveryDelivered: "message delivered",
		record.DeliveryFailed:    "the message was refused",
	}[r.Delivery]
	switch {
	case r.Wake.State == "":
		return message
	case r.Woken:
		return message + ", agent woken"
	case r.Wake.State.Open():
		return message + ", the agent is woken when it can be"
	}
	return fmt.Sprintf("%s, agent not woken: %s", message, r.Wake.Detail)
}
