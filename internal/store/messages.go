package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

const (
	// MaxBacklog is how many messages wait for one destination.
	MaxBacklog = 1000
	// keptMessages is for how many messages the outcome is remembered.
	keptMessages = 50_000
	// failedAge is how long a failed message is counted and can be retried.
	failedAge = 7 * 24 * time.Hour
)

const selectMessages = "SELECT id, destination, kind, created_at, channel, chat, delivery, attempt, dropped, " +
	"coalesce(text, '') FROM messages "

// Enqueue adds messages to the outbox. One whose note and destination are there already is ignored.
func (t *Tx) Enqueue(messages ...record.Message) error {
	for _, m := range messages {
		if err := t.exec(`INSERT INTO messages (id, destination, kind, created_at, channel, chat, delivery, text)
			VALUES (?, ?, ?, ?, ?, ?, 'pending', ?) ON CONFLICT DO NOTHING`,
			m.ID, m.Destination(), m.Kind, millis(m.CreatedAt), m.Channel, asJSON{m.Chat}, m.Text); err != nil {
			return err
		}
		if err := t.boundBacklog(m.Destination()); err != nil {
			return err
		}
	}
	return t.exec("DELETE FROM messages WHERE seq <= (SELECT max(seq) - ? FROM messages) AND delivery != 'pending'", keptMessages)
}

// boundBacklog drops one message of a full queue, but not the oldest, which may be being sent. It is the oldest of the rest,
// unless the older half has one that is no announcement, reply or resume message.
// The second message keeps the count, so that the recipient learns how many were dropped.
func (t *Tx) boundBacklog(destination string) error {
	const waiting = " FROM messages WHERE delivery = 'pending' AND destination = ?1"
	const second = "(SELECT seq" + waiting + " ORDER BY seq LIMIT 1 OFFSET 1)"
	const olderHalf = "(SELECT seq, kind" + waiting + " ORDER BY seq LIMIT ?2 OFFSET 1)"
	const leastWanted = "(SELECT seq FROM " + olderHalf + " ORDER BY kind IN ('run', 'reply', 'resume'), seq LIMIT 1)"
	count, err := queryValue[int](t.ctx, t.reader, "SELECT count(*)"+waiting, destination)
	if err != nil || count <= MaxBacklog {
		return err
	}
	dropped, err := queryValue[int](t.ctx, t.reader, `UPDATE messages SET delivery = 'failed', text = NULL,
		attempt = '{"answer":"dropped from a full outbox"}' WHERE seq = `+leastWanted+" RETURNING CAST(dropped AS INTEGER) + 1",
		destination, MaxBacklog/2)
	if err != nil {
		return err
	}
	return t.exec("UPDATE messages SET dropped = dropped + ?2 WHERE seq = "+second, destination, dropped)
}

// SaveAttempt records what became of m, and the failure of its place if that
// is not nil. A delivery ends such a failure.
func (t *Tx) SaveAttempt(m record.Message, failure *record.DeliveryFailure) error {
	if err := t.exec(`UPDATE messages SET delivery = ?1, attempt = ?2, text = iif(?1 IN ('pending', 'failed'), text, NULL)
		WHERE id = ?3 AND destination = ?4 AND (delivery = 'pending' OR ?1 = 'delivered')`,
		m.Delivery, asJSON{m.Attempt}, m.ID, m.Destination()); err != nil {
		return err
	}
	if m.Delivery != record.DeliveryPending && len(m.Attempt.Merged) > 0 { // they share the digest's fate
		if err := t.exec(`UPDATE messages SET delivery = ?1, text = iif(?1 = 'failed', text, NULL)
			WHERE id IN (SELECT value FROM json_each(?2)) AND destination = ?3 AND delivery IN ('pending', 'failed')`,
			m.Delivery, asJSON{m.Attempt.Merged}, m.Destination()); err != nil {
			return err
		}
	}
	if m.Delivery == record.DeliveryDelivered {
		return t.exec("DELETE FROM failures WHERE place IN (?, ?)", m.Place(), m.Destination())
	}
	if failure == nil {
		return nil
	}
	return t.exec("INSERT OR REPLACE INTO failures VALUES (?, ?)", failure.Place, asJSON{failure})
}

// RetryMessages makes every waiting message due, and queues the refused ones again in their old order.
func (t *Tx) RetryMessages(now time.Time) error {
	// An attempt that is not JSON is left for the next read to set aside.
	const due = `UPDATE messages SET delivery = 'pending',
		attempt = iif(json_valid(attempt), json_remove(attempt, '$.at', '$.retry_at'), attempt) WHERE `
	return errors.Join(
		t.exec(due+"delivery = 'pending' AND attempt != '{}'"),
		t.exec(due+"delivery = 'failed' AND created_at > ? AND text IS NOT NULL", millis(now.Add(-failedAge))))
}

// RetryNote queues the refused copies of one note again.
func (t *Tx) RetryNote(id string) error {
	return t.exec("UPDATE messages SET delivery = 'pending' WHERE id = ? AND delivery = 'failed' AND text IS NOT NULL", id)
}

// NextMessages returns the oldest waiting message of each destination.
func (r reader) NextMessages(ctx context.Context) ([]record.Message, error) {
	return collect(ctx, r, scanMessage, selectMessages+
		"WHERE seq IN (SELECT min(seq) FROM messages WHERE delivery = 'pending' GROUP BY destination) ORDER BY seq")
}

// Backlog returns, oldest first, the messages that wait for one destination, and the news of incidents that it has refused.
// Those with a job's or an agent's own text come without it.
func (r reader) Backlog(ctx context.Context, destination string, now time.Time) ([]record.Message, error) {
	query := strings.Replace(selectMessages, "coalesce(text, '')", "iif(kind IN ('run', 'reply'), '', coalesce(text, ''))", 1)
	return collect(ctx, r, scanMessage, query+`WHERE seq IN (
		SELECT seq FROM messages WHERE delivery = 'pending' AND destination = ?1 UNION
		SELECT seq FROM messages WHERE delivery = 'failed' AND created_at > ?2 AND destination = ?1
			AND id GLOB 'incident-*' AND text IS NOT NULL
		) ORDER BY seq`, destination, millis(now.Add(-failedAge)))
}

// MessagesOfNote returns a note's message for each destination. Those that are done with have no text.
func (r reader) MessagesOfNote(ctx context.Context, noteID string) ([]record.Message, error) {
	return collect(ctx, r, scanMessage, selectMessages+"WHERE id = ? ORDER BY seq", noteID)
}

// Delivery sums up a note's copies: failed if any has failed, else pending if
// any waits, else delivered if any has arrived.
func (r reader) Delivery(ctx context.Context, noteID string) (record.Delivery, error) {
	return queryValue[record.Delivery](ctx, r, `SELECT coalesce((SELECT delivery FROM messages WHERE messages.id = ?
		ORDER BY instr('failed pending delivered none', delivery) LIMIT 1), 'none')`, noteID)
}

// Outbox counts the messages that wait, and those that failed in the week before now.
func (r reader) Outbox(ctx context.Context, now time.Time) (record.Outbox, error) {
	return first(collect(ctx, r, func(rows *sql.Rows) (o record.Outbox, err error) {
		err = rows.Scan(&o.Pending, &o.Failed)
		return o, err
	}, `SELECT (SELECT count(*) FROM messages WHERE delivery = 'pending'),
		(SELECT count(*) FROM messages WHERE delivery = 'failed' AND created_at > ?)`, millis(now.Add(-failedAge))))
}

// Failures returns the places that are failing.
func (r reader) Failures(ctx context.Context) ([]record.DeliveryFailure, error) {
	return collect(ctx, r, func(rows *sql.Rows) (record.DeliveryFailure, error) {
		return scanRecord(rows, failureBody, func(f *record.DeliveryFailure) string { return f.Place })
	}, "SELECT place, body FROM failures ORDER BY place")
}

// ForgetFailure ends the failure of a place that is no longer written to.
func (t *Tx) ForgetFailure(place string) error {
	return t.exec("DELETE FROM failures WHERE place = ?", place)
}

func scanMessage(rows *sql.Rows) (m record.Message, err error) {
	var created, dropped int64
	var destination string
	var chat, attempt []byte
	err = scanKeyed(rows, &m.ID, &destination, &m.Kind, number(messageCreated, &created), &m.Channel, &chat,
		&m.Delivery, &attempt, number(messageDropped, &dropped), &m.Text)
	if err != nil {
		return m, err
	}
	m.CreatedAt, m.Dropped = fromMillis(created), int(dropped)
	// A waiting message with another recipient than its queue's would be sent for ever, since no attempt could be saved.
	if json.Unmarshal(chat, &m.Chat) != nil || m.Delivery == record.DeliveryPending && m.Destination() != destination {
		return m, &unreadable{messageChat, m.ID, string(chat)}
	}
	if json.Unmarshal(attempt, &m.Attempt) != nil {
		return m, &unreadable{messageAttempt, m.ID, string(attempt)}
	}
	return m, nil
}
