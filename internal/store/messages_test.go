package store

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

func aMessage(id, channel string, delivery record.Delivery) record.Message {
	return record.Message{Note: record.Note{ID: id, Text: "news", CreatedAt: epoch}, Channel: channel, Delivery: delivery}
}

// send queues each message, and then records its Delivery as the outcome of an attempt.
func send(t *testing.T, s *Store, messages ...record.Message) {
	t.Helper()
	update(t, s, func(tx *Tx) error {
		err := tx.Enqueue(messages...)
		for _, m := range messages {
			err = errors.Join(err, tx.SaveAttempt(m, nil))
		}
		return err
	})
}

var messageIDs = names(func(m record.Message) string { return m.ID + "@" + m.Channel })

func TestEachDestinationSendsItsOldestMessageOnce(t *testing.T) {
	s := openTemp(t)
	send(t, s, aMessage("1", "a", "pending"), aMessage("2", "a", "pending"), aMessage("2", "b", "pending"))
	wantText(t, "at first", messageIDs(s.NextMessages(t.Context())), "1@a 2@b")
	send(t, s, aMessage("1", "a", "delivered"))
	send(t, s, aMessage("1", "a", "pending"))
	wantText(t, "after a delivered one is queued again", messageIDs(s.NextMessages(t.Context())), "2@a 2@b")
}

func TestTheLeastHopefulCopyGivesTheDelivery(t *testing.T) {
	s := openTemp(t)
	for i, tt := range []struct{ first, second, ofNote, ofRun record.Delivery }{
		{"delivered", "delivered", "delivered", "delivered"},
		{"delivered", "pending", "pending", "pending"},
		{"pending", "failed", "failed", "failed"},
		{"none", "delivered", "delivered", "delivered"},
		{"none", "none", "none", "failed"},
	} {
		run := aRun(fmt.Sprint(i), "brief", record.VerdictOK, 0)
		addRuns(t, s, run)
		send(t, s, aMessage(run.NoteID(), "a", tt.first), aMessage(run.NoteID(), "b", tt.second))
		ofNote, noteErr := s.Delivery(t.Context(), run.NoteID())
		run, err := s.Run(t.Context(), run.ID)
		if err = errors.Join(err, noteErr); err != nil || ofNote != tt.ofNote || run.Delivery != tt.ofRun {
			t.Errorf("%+v: the note has %q and the run %q: %v", tt, ofNote, run.Delivery, err)
		}
	}
}

func TestAFailedMessageCanBeRetriedForAWeek(t *testing.T) {
	s := openTemp(t)
	lastMoment, tooLate := epoch.Add(failedAge-time.Second), epoch.Add(failedAge)
	for _, tt := range []struct {
		name   string
		change func(tx *Tx, id string) error
		want   record.Delivery
	}{
		{"all, in time", func(tx *Tx, _ string) error { return tx.RetryMessages(lastMoment) }, "pending"},
		{"all, too late", func(tx *Tx, _ string) error { return tx.RetryMessages(tooLate) }, "failed"},
		{"one", func(tx *Tx, id string) error { return errors.Join(tx.Prune(lastMoment), tx.RetryNote(id)) }, "pending"},
		{"one whose text is pruned", func(tx *Tx, id string) error { return errors.Join(tx.Prune(tooLate), tx.RetryNote(id)) }, "failed"},
	} {
		send(t, s, aMessage(tt.name, "a", "failed"))
		update(t, s, func(tx *Tx) error { return tt.change(tx, tt.name) })
		if got, err := s.Delivery(t.Context(), tt.name); got != tt.want || err != nil {
			t.Errorf("%s: got %q, want %q: %v", tt.name, got, tt.want, err)
		}
	}
}

func TestADeliveryEndsOnlyItsOwnDestinationsFailure(t *testing.T) {
	s := openTemp(t)
	failing := names(func(f record.DeliveryFailure) string { return f.Place })
	for _, channel := range []string{"a", "b"} {
		update(t, s, func(tx *Tx) error {
			return tx.SaveAttempt(aMessage("1", channel, "failed"), &record.DeliveryFailure{Place: channel})
		})
	}
	send(t, s, aMessage("2", "a", "delivered"))
	wantText(t, "failing", failing(s.Failures(t.Context())), "b")
}

func TestAFullOutboxGivesUpAlertsBeforeAnnouncements(t *testing.T) {
	st, err := OpenMemory(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer st.Close()
	err = st.Update(t.Context(), func(tx *Tx) (err error) {
		for n := range MaxBacklog + 1 {
			kind := map[bool]record.MessageKind{true: record.KindAlert, false: record.KindRun}[n == 5 || n == MaxBacklog]
			err = errors.Join(err, tx.Enqueue(record.Message{Channel: "ops", Note: record.Note{ID: fmt.Sprint(n), Kind: kind}}))
		}
		return err
	})
	for id, want := range map[string]record.Delivery{"1": "pending", "5": "failed", fmt.Sprint(MaxBacklog): "pending"} {
		if got, readErr := st.Delivery(t.Context(), id); got != want || errors.Join(err, readErr) != nil {
			t.Errorf("message %s is %s, want %s (%v)", id, got, want, errors.Join(err, readErr))
		}
	}
}
