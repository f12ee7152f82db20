package restart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
)

// resumePatience is how long the resume step waits for the chat, and then for the wake. Both go on after it.
const resumePatience = 5 * time.Second

// beginResume opens the resume step, and returns the closing message for it.
func (j *job) beginResume(ctx context.Context) []record.Message {
	if j.Chat.To == "" && j.Outcome != record.RestartFailed && j.find(ctx) == nil {
		// The old gateway may have been unable to say where the conversation is.
		_ = converse(ctx, j.gateway, func(ctx context.Context, conn Conn) error { // the wake reports what is wrong
			conversation, err := conn.Conversation(ctx, cmp.Or(j.Session, conn.MainSession()))
			j.Session, j.Chat = cmp.Or(conversation.Key, j.Session), conversation.Chat
			return err
		})
	}
	j.begin(record.StepResume)
	j.State, j.Delivery = record.RestartResuming, record.DeliveryPending
	j.oweWake()
	return j.routes().Conversation(closingNote(j.Restart, j.Outcome), j.Chat)
}

func (j *job) oweWake() {
	if j.config().Gateway.Kind == config.KindOpenClaw {
		j.Wake = record.Wake{State: record.WakePending, Since: time.Now()}
	}
}

// follow sees the closing message and the wake through, which may take long after the restart has ended.
func (j *job) follow(ctx context.Context) {
	if j.State == record.RestartResuming {
		if err := j.resume(ctx); err != nil {
			j.retryLater(ctx, "resume after a restart", err)
			return
		}
	}
	var nextWake time.Time
	for j.Open() && ctx.Err() == nil {
		changed := j.o.Store.Changed()
		err := j.trackDelivery(ctx)
		wait := time.Minute
		if err == nil && j.Wake.State.Open() {
			if !time.Now().Before(nextWake) {
				err = j.tendWake(ctx)
				nextWake = time.Now().Add(min(max(time.Since(j.Wake.Since)/4, 200*time.Millisecond), 10*time.Second))
			}
			wait = time.Until(nextWake)
		}
		if err != nil {
			j.retryLater(ctx, "follow a restart", err)
			return
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(wait):
		}
	}
}

// resume is the step. The message goes first, so that the agent's reply follows it in the chat.
func (j *job) resume(ctx context.Context) error {
	if j.Outcome != record.RestartFailed {
		j.awaitChat(ctx, closingNote(j.Restart, j.Outcome).ID, resumePatience)
		for began := time.Now(); j.Wake.State == record.WakePending && time.Since(began) < resumePatience; {
			if err := j.tendWake(ctx); err != nil {
				return err
			}
			if j.Wake.State == record.WakePending && sleep(ctx, 250*time.Millisecond) != nil {
				return ctx.Err()
			}
		}
	}
	j.awaitChannels(ctx)
	j.recheckChannels(ctx)
	if err := j.trackDelivery(ctx); err != nil {
		return err
	}
	j.end(false, resumed(j.Restart))
	j.finish(j.Outcome)
	return j.save(ctx)
}

// recheckChannels mends the evidence of a channel that was still connecting when the gateway was verified.
func (j *job) recheckChannels(ctx context.Context) {
	if j.gateway == nil || !slices.ContainsFunc(j.Evidence.Channels, func(c record.ChannelState) bool { return !c.Connected }) {
		return
	}
	_ = converse(ctx, j.gateway, func(ctx context.Context, conn Conn) error { // the earlier evidence stands
		channels, err := conn.Channels(ctx)
		if err == nil {
			j.Evidence.Channels = channels
		}
		return err
	})
}

// awaitChannels gives the configured channels a moment, where they are the only ones to tell.
func (j *job) awaitChannels(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, announcePatience)
	defer cancel()
	for j.Chat.To == "" && ctx.Err() == nil {
		changed := j.o.Store.Changed()
		if delivery, _ := j.o.Store.Delivery(ctx, closingNote(j.Restart, j.Outcome).ID); delivery != record.DeliveryPending {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// trackDelivery copies the fate of the closing message into the restart: that of the chat's copy, if there is one.
func (j *job) trackDelivery(ctx context.Context) error {
	if j.Delivery != record.DeliveryPending {
		return nil
	}
	id := closingNote(j.Restart, j.Outcome).ID
	copies, unread := j.o.Store.Copies(ctx, id)
	delivery, err := j.o.Store.Delivery(ctx, id)
	if m, found := chatCopy(copies, j.Chat); found {
		delivery = m.Delivery
	}
	if err = errors.Join(unread, err); err != nil || delivery == j.Delivery {
		return err
	}
	j.Delivery, j.Delivered = delivery, delivery == record.DeliveryDelivered
	return j.save(ctx)
}

func resumed(r record.Restart) string {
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
