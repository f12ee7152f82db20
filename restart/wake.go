package restart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

const (
	// recordLag is how long the gateway's records may take to show a turn that it has accepted.
	recordLag = 10 * time.Second
	// ownRecovery is how long the gateway gets to resume an interrupted turn by itself.
	ownRecovery = 30 * time.Second
	maxWakes    = 5

	queued = "it waits behind another turn"
)

// tendWake takes the wake one step further. A gateway that cannot be asked is asked
// again later, so it returns only the store's errors.
func (j *job) tendWake(ctx context.Context) error {
	before := j.Wake
	var unsaved error
	if !j.Progress().Acting && (j.gateway != nil || j.find(ctx) == nil) {
		err := converse(ctx, j.gateway, func(ctx context.Context, conn Conn) error {
			send, err := j.readWake(ctx, conn)
			if send {
				unsaved, err = j.sendWake(ctx, conn)
			}
			return err
		})
		switch {
		case errors.Is(err, openclaw.ErrUnknownConversation), errors.Is(err, errors.ErrUnsupported):
			j.Wake.State, j.Wake.Detail = record.WakeFailed, j.gateway.Mask(err.Error())
		case err != nil:
			j.Wake.Detail, j.gateway = j.gateway.Mask(err.Error()), nil
		}
	}
	if err := cmp.Or(ctx.Err(), unsaved); err != nil {
		return err
	}
	if limit := j.config().Restart.ExpiresAfter.Duration; j.Wake.State.Open() && j.wakeExpired() {
		if j.Woken && j.Wake.Detail != queued { // it has its context, and a long turn is its own business
			j.Wake.State, j.Wake.Detail = record.WakeDone, "its turn was not seen to end within "+prose.Duration(limit)
		} else {
			j.Wake.State, j.Wake.Detail = record.WakeRetired, "its turn did not begin within "+prose.Duration(limit)
		}
	}
	if reflect.DeepEqual(before, j.Wake) {
		return nil
	}
	return j.o.Store.Update(ctx, func(tx *store.Tx) error {
		if j.Wake.State.Open() || j.Wake.State == record.WakeDone {
			return j.write(tx)
		}
		return j.write(tx, j.routes().Owner(wakeNote(j.Restart))...)
	})
}

func (j *job) wakeExpired() bool {
	return time.Since(j.Wake.Since) > j.config().Restart.ExpiresAfter.Duration
}

func (j *job) wakeKey() string { return fmt.Sprintf("wake-%s-%d", j.ID, j.Wake.Attempts) }

// readWake asks the gateway's durable records what became of the last key, and returns whether a new one is due.
func (j *job) readWake(ctx context.Context, conn Conn) (send bool, err error) {
	j.Session = cmp.Or(j.Session, conn.MainSession())
	if j.Wake.Attempts == 0 {
		return true, nil
	}
	turn, err := conn.Turn(ctx, j.Session, j.wakeKey())
	if err != nil {
		return false, err
	}
	w := &j.Wake
	switch turn.State {
	case record.TurnUnknown, record.TurnLost:
		if turn.State == record.TurnUnknown && time.Since(w.SentAt).Abs() < recordLag {
			return false, nil
		}
		w.State, j.Woken = record.WakePending, false
		return true, nil
	case record.TurnQueued:
		w.State, w.Detail = record.WakeSent, queued
	case record.TurnStarted: // one that is cut off now, the gateway resumes by itself
		w.State, w.Detail = record.WakeSent, ""
	case record.TurnFailed:
		w.State, w.Detail = record.WakeFailed, "its turn failed: "+prose.Cut(turn.Error, 500)
	case record.TurnFinished:
		if w.State, w.Detail = record.WakeDone, ""; turn.Silent && len(turn.Tools) == 0 {
			w.State, w.Detail = record.WakeSilent, "it said nothing and called no tool"
		}
	}
	w.Tools, j.Woken = turn.Tools, true
	return false, nil
}

// sendWake records a new key, and then uses it.
func (j *job) sendWake(ctx context.Context, conn Conn) (unsaved, unsent error) {
	if j.wakeExpired() {
		return nil, nil
	}
	if j.Wake.Attempts >= maxWakes {
		j.Wake.State, j.Wake.Detail = record.WakeFailed, fmt.Sprintf("the gateway did not take it in %d tries: %s", maxWakes, j.Wake.Detail)
		return nil, nil
	}
	conversation, err := conn.Conversation(ctx, j.Session)
	if err != nil {
		return nil, err
	}
	if conversation.Interrupted && !conversation.Busy {
		// A wake now could displace the gateway's own recovery. Once that runs, ours queues behind it.
		if generation, err := conn.Generation(ctx); err != nil || time.Since(j.Wake.Since) < ownRecovery || time.Since(generation.StartedAt) < ownRecovery {
			j.Wake.Detail = "the gateway is about to resume an interrupted turn"
			return nil, err
		}
	}
	j.Wake.Attempts, j.Wake.SentAt = j.Wake.Attempts+1, time.Now()
	if err := j.save(ctx); err != nil {
		return err, nil
	}
	if j.Chat.To != "" {
		conversation.Chat = j.Chat // someone else may have written to the agent since
	}
	if err := conn.Wake(ctx, conversation, j.wakeKey(), wakeText(j.Restart)); err != nil {
		return nil, err
	}
	j.Wake.State, j.Wake.Detail, j.Woken = record.WakeSent, "", true
	return nil, nil
}
