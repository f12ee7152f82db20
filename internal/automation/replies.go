package automation

import (
	"context"
	"errors"
	"time"

	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

const (
	// owedKept bounds the undelivered replies that are followed for one job. The outbox still has the rest.
	owedKept = 100
	// queueHeadStart is what the gateway's queue gets after its start, when it retries all that it holds.
	queueHeadStart = time.Minute
)

// secondChances are the waits before a reply that the chat refused outright is
// tried again. The first attempt comes too soon for anyone to have mended it.
var secondChances = []time.Duration{time.Minute, 10 * time.Minute, time.Hour, 6 * time.Hour}

// owe notes a reply that the gateway did not deliver, and returns the messages that send it again now.
func owe(a *record.Automation, f facts, run record.Run) []record.Message {
	if run.Delivery != record.DeliveryPending && run.Delivery != record.DeliveryFailed {
		return nil
	}
	owed := record.OwedReply{RunID: run.ID, StartedAt: f.row.StartedAt, EndedAt: f.row.EndedAt, Error: excerpt(f.row.HandoffError)}
	var messages []record.Message
	if run.Delivery == record.DeliveryPending {
		if owed.Chat = f.row.Chat; f.row.Handoff == openclaw.HandoffQueued && len(a.Owed) < owedKept {
			owed.Held = f.reply()
		} else {
			messages = resend(owed, f.reply())
		}
	}
	if len(a.Owed) < owedKept {
		a.Owed = append(a.Owed, owed)
	}
	return messages
}

// resend addresses a reply to the job's own destination, and nowhere else.
func resend(owed record.OwedReply, text string) []record.Message {
	note := record.Note{ID: record.Run{ID: owed.RunID}.NoteID(), Kind: record.KindReply, Text: text, CreatedAt: owed.EndedAt}
	return notify.Routes{}.Chat(note, owed.Chat)
}

// askQueue finds out what the gateway's own queue has made of the replies that
// it holds, and takes over each one that it has given up.
func (l *look) askQueue(ctx context.Context) error {
	for _, a := range l.sorted() {
		for n := range a.Owed {
			owed := &a.Owed[n]
			if owed.Held == "" {
				continue
			}
			fate, err := l.gateway.Redelivery(ctx, a.ID, owed.StartedAt, owed.EndedAt)
			if err != nil {
				return err
			}
			if fate == record.DeliveryPending && (l.now.Sub(owed.EndedAt) < openclaw.QueueLife || l.now.Sub(l.awake) < queueHeadStart) {
				continue
			}
			messages := resend(*owed, owed.Held)
			owed.Held = ""
			if err := l.store.Update(ctx, func(tx *store.Tx) error {
				if fate == record.DeliveryDelivered {
					return errors.Join(tx.SetRunDelivery(owed.RunID, fate), l.save(tx))
				}
				return errors.Join(tx.Enqueue(messages...), l.save(tx))
			}); err != nil {
				return err
			}
		}
	}
	return nil
}

// followReplies drops the replies that have arrived, or that nothing more can be done about.
func (f *Follower) followReplies(ctx context.Context, a *record.Automation, now time.Time) error {
	var still []record.OwedReply
	for _, owed := range a.Owed {
		run, err := f.store.Run(ctx, owed.RunID)
		if errors.Is(err, store.ErrNotFound) || run.Delivery == record.DeliveryDelivered {
			continue
		}
		hope := run.Delivery == record.DeliveryPending
		if err == nil && !hope {
			hope, err = f.tryAgain(ctx, run, a.LastDelivered, now)
		}
		if err != nil {
			return err
		}
		if hope || a.LastDelivered.Before(owed.EndedAt) && now.Sub(owed.EndedAt) < patience {
			still = append(still, owed)
		}
	}
	a.Owed = still
	return nil
}

// tryAgain queues a refused reply when its next chance has come, or the chat
// has since taken another. It reports whether the reply has a chance left.
func (f *Follower) tryAgain(ctx context.Context, run record.Run, worked, now time.Time) (bool, error) {
	copies, err := f.store.Copies(ctx, run.NoteID())
	if err != nil || len(copies) == 0 || copies[0].Text == "" {
		return false, err
	}
	attempt := copies[0].Attempt
	left := attempt.Failures <= len(secondChances)
	due := left && now.Sub(attempt.At) >= secondChances[max(attempt.Failures, 1)-1]
	if due || worked.After(attempt.At) && !worked.After(now) {
		return true, f.store.Update(ctx, func(tx *store.Tx) error { return tx.RetryNote(run.NoteID()) })
	}
	return left, nil
}
