package notify

import (
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

const (
	// quickRetries is how many retries may fail before the destination counts as failing.
	quickRetries = 4
	slowRetry    = 5 * time.Minute
	// removedChannelGrace is how long a message waits for its channel to return to the config.
	removedChannelGrace = 24 * time.Hour
)

// backoff is the wait after that many failures: 1, 3, 9, 27, 81 and 243 seconds, then slowRetry.
func backoff(failures int) time.Duration {
	wait := time.Second
	for ; failures > 1 && wait < slowRetry; failures-- {
		wait *= 3
	}
	return min(wait, slowRetry)
}

// postponement is how long a postponed message waits, unless RetryGateway cuts that short.
func postponement(m record.Message, now time.Time) time.Duration {
	return min(max(now.Sub(m.CreatedAt)/20, time.Second), time.Minute)
}

// applyResult returns m updated with an attempt's result, and a failure if its destination now counts as failing.
func applyResult(m record.Message, res result, now time.Time) (record.Message, *record.DeliveryFailure) {
	// With no daemon a message is tried once for each command, which may be once a day.
	failingLong := m.Attempt.Failures > 0 && !m.Attempt.At.IsZero() && now.Sub(m.Attempt.At) > slowRetry
	m.Attempt.At, m.Attempt.Answer, m.Attempt.RetryAt = now, res.answer, time.Time{}
	failure := &record.DeliveryFailure{
		Place: m.Place(), Channel: m.Channel, Destination: m.Destination(), Since: m.CreatedAt, At: now, Answer: res.answer,
	}
	switch res.outcome {
	case delivered:
		m.Delivery = record.DeliveryDelivered
	case partDelivered:
		m.Attempt = record.DeliveryAttempt{PartsSent: m.Attempt.PartsSent + 1}
	case skipped:
		m.Delivery = record.DeliveryNone
	case refused:
		m.Attempt.Failures++
		m.Delivery, failure.Refused = record.DeliveryFailed, true
		return m, failure
	case failed:
		m.Attempt.Failures++
		m.Attempt.RetryAt = now.Add(max(backoff(m.Attempt.Failures), res.wait))
		// A service that asks for a long wait would otherwise go unreported for all of it.
		if m.Attempt.Failures > quickRetries || failingLong || res.wait > slowRetry {
			return m, failure
		}
	}
	return m, nil
}

// dueAt is when m may be tried again, by the outbox's record.
func dueAt(m record.Message, now time.Time) time.Time {
	if now.Before(m.Attempt.At) { // the clock was set back
		return now
	}
	return m.Attempt.RetryAt
}
