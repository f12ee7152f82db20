package notify

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

const (
	// longestSleep bounds the harm of a lost wake, of sleep and of a clock step.
	longestSleep = 30 * time.Second
	// partingGrace lets an attempt finish at shutdown, so that it need not be repeated.
	partingGrace = 3 * time.Second
	saveRetry    = 5 * time.Second
)

// lane is what the dispatcher remembers of one destination.
type lane struct {
	limiter  *rate.Limiter
	busy     bool
	hold     time.Time // no attempt before this
	reopened int       // ways.reopened when the latest attempt began
	// latest is the message as the latest attempt left it.
	latest record.Message
}

// dispatcher starts an attempt for the oldest message of each destination when it is due.
type dispatcher struct {
	*Sender
	lanes    map[string]*lane
	running  int
	finished chan finish
	attempts sync.WaitGroup
}

// finish is the end of an attempt.
type finish struct {
	message record.Message
	hold    time.Duration
}

func (s *Sender) dispatch(ctx context.Context, untilSettled bool, beat func()) {
	d := dispatcher{Sender: s, lanes: map[string]*lane{}, finished: make(chan finish)}
	defer d.attempts.Wait()
	var settling []chan struct{}
	for ctx.Err() == nil {
		beat()
		changed := s.store.Changed() // taken before the read, so that no commit is missed
		sleep := d.startDue(ctx)
		if d.running == 0 {
			if untilSettled {
				return
			}
			for _, settled := range settling {
				close(settled)
			}
			settling = nil
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-s.wake:
		case <-time.After(sleep):
		case settled := <-s.settle:
			settling = append(settling, settled)
		case f := <-d.finished:
			l := d.lanes[f.message.Destination()]
			l.busy, l.hold, l.latest = false, time.Now().Add(f.hold), f.message
			d.running--
		}
	}
}

// startDue returns how long it is until the next message is due.
func (d *dispatcher) startDue(ctx context.Context) time.Duration {
	heads, err := d.store.NextMessages(ctx)
	d.fault("read the outbox", err)
	ways, now, sleep := d.currentWays(), time.Now(), longestSleep
	for _, m := range heads {
		l := d.laneOf(m, ways)
		if l.busy {
			continue
		}
		if wait := l.wait(m, ways, now); wait > 0 {
			sleep = min(sleep, wait)
			continue
		}
		l.busy, l.reopened = true, ways.reopened
		d.running++
		d.attempts.Go(func() {
			select {
			case d.finished <- d.attempt(ctx, l.limiter, ways, m):
			case <-ctx.Done():
			}
		})
	}
	return sleep
}

func (d *dispatcher) laneOf(m record.Message, ways ways) *lane {
	l := d.lanes[m.Destination()]
	if l == nil {
		pace := gatewayPace
		if c, ok := ways.channels[m.Channel]; ok {
			pace = c.pace
		}
		l = &lane{limiter: pace.limiter()}
		d.lanes[m.Destination()] = l
	}
	return l
}

// wait is how long m, the oldest of its lane, has still to wait.
func (l *lane) wait(m record.Message, ways ways, now time.Time) time.Duration {
	retryOrdered := m.ID == l.latest.ID && m.Attempt.At.IsZero()
	if retryOrdered && !l.latest.Attempt.At.IsZero() || m.Channel == record.GatewayChannel && l.reopened != ways.reopened {
		return 0
	}
	return max(l.hold.Sub(now), dueAt(m, now).Sub(now))
}

// attempt sends m once, and does not return before that is recorded or ctx
// ends: an unrecorded delivery would be sent again and again.
func (s *Sender) attempt(ctx context.Context, limiter *rate.Limiter, ways ways, m record.Message) finish {
	select {
	case <-time.After(limiter.Reserve().Delay()):
	case <-ctx.Done():
		return finish{message: m}
	}
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(partingGrace, cancel) })()

	before := m.Attempt
	res := s.send(lingering, ways, &m)
	if lingering.Err() != nil && res.outcome != delivered {
		return finish{message: m}
	}
	now, hold := time.Now(), time.Duration(0)
	switch activity := "deliver to " + m.Destination(); res.outcome {
	case postponed:
		hold = postponement(m, now)
		if onRecord := !before.At.IsZero() && before.RetryAt.IsZero(); onRecord && before == m.Attempt {
			return finish{m, hold}
		}
	case delivered, needless:
		hold = res.wait
		s.fault(activity, nil)
	case failed, refused:
		s.fault(activity, errors.New(res.answer))
	}

	m, failure := after(m, res, now)
	for s.save(context.WithoutCancel(ctx), m, failure, res.outcome) != nil && ctx.Err() == nil {
		select {
		case <-time.After(saveRetry):
		case <-ctx.Done():
		}
	}
	return finish{m, hold}
}

func (s *Sender) send(ctx context.Context, ways ways, m *record.Message) result {
	if c, ok := ways.channels[m.Channel]; ok {
		return c.send(ctx, *m)
	}
	if m.Channel == record.GatewayChannel && ways.gateway != nil {
		return s.sendToChat(ctx, ways, m)
	}
	gone := result{outcome: postponed, answer: "this channel is no longer in the config"}
	if time.Since(m.CreatedAt) > orphanLife {
		gone.outcome = refused
	}
	return gone
}

// save records m, and counts an attempt that reached its destination or failed to.
func (s *Sender) save(ctx context.Context, m record.Message, failure *record.Failure, o outcome) error {
	err := s.store.Update(ctx, func(tx *store.Tx) error {
		if result := map[outcome]record.Delivery{delivered: record.DeliveryDelivered, failed: record.DeliveryFailed, refused: record.DeliveryFailed}[o]; result != "" {
			if err := tx.Count(record.NewSeries("notification_attempts_total", m.Channel, string(result)), 1); err != nil {
				return err
			}
		}
		return tx.SaveAttempt(m, failure)
	})
	s.fault("record a delivery", err)
	return err
}
