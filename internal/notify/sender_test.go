package notify

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// outbox is a store with a running sender, on a fake clock.
type outbox struct {
	t      *testing.T
	store  *store.Store
	sender *Sender
	stop   func()
	began  time.Time

	mu    sync.Mutex
	trace []string // "ops a@1s" for each attempt
	texts []string
}

func ignoreFault(string, error) {}

// joinTexts is a Digester that leaves out the messages whose id ends in "stale".
func joinTexts(_ context.Context, _ *store.Store, _ string, messages []record.Message) (Digest, error) {
	var texts []string
	for _, m := range messages {
		if !strings.HasSuffix(m.ID, "stale") {
			texts = append(texts, m.Text)
		}
	}
	text := strings.Join(texts, " + ")
	return Digest{Text: text, Kind: record.KindAlert, GatewayOut: strings.Contains(text, "down") && !strings.Contains(text, "back")}, nil
}

func inOutbox(t *testing.T, test func(o *outbox)) {
	synctest.Test(t, func(t *testing.T) {
		st, err := store.OpenMemory(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer st.Close()
		o := &outbox{t: t, store: st, began: time.Now(), sender: NewSender(st, "", joinTexts, ignoreFault)}
		o.sender.Configure(nil, nil)
		o.start()
		defer func() { o.stop() }()
		test(o)
	})
}

func (o *outbox) start() {
	ctx, cancel := context.WithCancel(o.t.Context())
	var running sync.WaitGroup
	running.Go(func() { o.sender.Run(ctx, func() {}) })
	o.stop = func() { cancel(); running.Wait() }
	synctest.Wait()
}

func (o *outbox) recordAttempt(to, id, text string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.trace, o.texts = append(o.trace, fmt.Sprintf("%s %s@%v", to, id, time.Since(o.began))), append(o.texts, text)
}

// channel adds a channel whose n'th attempt, from 1, ends as answer says.
func (o *outbox) channel(name string, limit rateLimit, answer func(ctx context.Context, n int) result) {
	n := 0
	post := func(ctx context.Context, _ channel, m record.Message) result {
		o.recordAttempt(name, m.ID, m.Text)
		n++
		return answer(ctx, n)
	}
	o.sender.transports.Get().channels[name] = channel{backend: backend{post: post, limit: limit}}
}

// failing fails that many attempts in the given way, and then delivers.
func failing(times int, how result) func(context.Context, int) result {
	return func(_ context.Context, n int) result {
		if n <= times {
			return how
		}
		return result{outcome: delivered}
	}
}

func (o *outbox) update(change func(*store.Tx) error) {
	if err := o.store.Update(o.t.Context(), change); err != nil {
		o.t.Fatal(err)
	}
	synctest.Wait()
}

func (o *outbox) queue(to record.Message, ids ...string) {
	for _, id := range ids {
		to.Note = record.Note{ID: id, Kind: to.Kind, Text: "text " + id, CreatedAt: time.Now()}
		o.update(func(tx *store.Tx) error { return tx.Enqueue(to) })
	}
}

func (o *outbox) advance(d time.Duration) { time.Sleep(d); synctest.Wait() }

// wantAttempts checks the attempts since it was last called.
func (o *outbox) wantAttempts(want string) {
	o.t.Helper()
	o.mu.Lock()
	defer o.mu.Unlock()
	if got := strings.Join(o.trace, ", "); got != want {
		o.t.Errorf("tried %q, want %q", got, want)
	}
	o.trace = nil
}

func (o *outbox) wantDelivery(id string, want record.Delivery, failingPlaces ...string) {
	o.t.Helper()
	got, err := o.store.Delivery(o.t.Context(), id)
	failures, _ := o.store.Failures(o.t.Context())
	var places []string
	for _, f := range failures {
		places = append(places, f.Place)
	}
	if err != nil || got != want || !slices.Equal(places, failingPlaces) {
		o.t.Errorf("%s is %s with %q failing (%v), want %s with %q", id, got, places, err, want, failingPlaces)
	}
}

var toOps = record.Message{Channel: "ops"}

func TestNewMessageGoesAtOnceAndOnce(t *testing.T) {
	inOutbox(t, func(o *outbox) {
		o.channel("ops", localLimit, failing(0, result{}))
		o.queue(toOps, "a", "b", "a")
		o.advance(time.Hour)
		o.wantAttempts("ops a@0s, ops b@0s")
		o.wantDelivery("a", record.DeliveryDelivered)
		o.wantDelivery("never queued", record.DeliveryNone)
		if o.texts[0] != "text a" {
			t.Errorf("a prompt message read %q", o.texts[0])
		}
	})
}

func TestRetriesBackOffAndKeepOrder(t *testing.T) {
	inOutbox(t, func(o *outbox) {
		o.channel("ops", localLimit, failing(8, result{outcome: failed}))
		o.queue(toOps, "a", "b")
		o.advance(39 * time.Second)
		o.wantAttempts("ops a@0s, ops a@1s, ops a@4s, ops a@13s")
		o.wantDelivery("a", record.DeliveryPending)
		o.advance(time.Second)
		o.wantDelivery("a", record.DeliveryPending, "ops")
		o.advance(time.Hour)
		o.wantAttempts("ops a@40s, ops a@2m1s, ops a@6m4s, ops a@11m4s, ops a@16m4s, ops b@16m4s")
		o.wantDelivery("b", record.DeliveryDelivered)
		if last := o.texts[len(o.texts)-1]; !strings.Contains(last, o.began.Local().Format("written at 15:04")) {
			t.Errorf("a late message read %q", last)
		}
	})
}

func TestServicesRetryTimeSurvivesARestart(t *testing.T) {
	inOutbox(t, func(o *outbox) {
		o.channel("ops", localLimit, failing(1, result{outcome: failed, wait: time.Hour}))
		o.queue(toOps, "a")
		o.wantDelivery("a", record.DeliveryPending, "ops")
		o.stop()
		o.start()
		o.advance(2 * time.Hour)
		o.wantAttempts("ops a@0s, ops a@1h0m0s")
	})
}

func TestRefusalWaitsForARetryOrder(t *testing.T) {
	inOutbox(t, func(o *outbox) {
		o.channel("ops", localLimit, failing(2, result{outcome: refused}))
		o.queue(toOps, "a", "b")
		o.advance(time.Hour)
		o.wantAttempts("ops a@0s, ops b@0s")
		o.wantDelivery("a", record.DeliveryFailed, "ops")
		o.update(func(tx *store.Tx) error { return tx.RetryMessages(time.Now()) })
		o.wantAttempts("ops a@1h0m0s, ops b@1h0m0s")
		o.wantDelivery("a", record.DeliveryDelivered)
	})
}

func TestDeadChannelDelaysNoOther(t *testing.T) {
	inOutbox(t, func(o *outbox) {
		o.channel("dead", localLimit, func(ctx context.Context, _ int) result { <-ctx.Done(); return result{} })
		o.channel("ops", localLimit, failing(0, result{}))
		o.queue(record.Message{Channel: "dead"}, "a", "b")
		o.queue(toOps, "a", "b")
		o.wantAttempts("dead a@0s, ops a@0s, ops b@0s")
		o.wantDelivery("a", record.DeliveryPending)

		o.stop()
		if heads, _ := o.store.NextMessages(o.t.Context()); len(heads) != 1 || heads[0].Attempt.Failures != 0 {
			t.Errorf("a shutdown counted as a failure: %+v", heads)
		}
		o.start()
	})
}

func TestBacklogIsRateLimitedAndReportsWhatWasDropped(t *testing.T) {
	inOutbox(t, func(o *outbox) {
		o.channel("ops", rateLimit{1, time.Second}, failing(0, result{}))
		o.update(func(tx *store.Tx) (err error) {
			for i := range store.MaxBacklog + 7 {
				note := record.Note{ID: fmt.Sprint(i), CreatedAt: time.Now()}
				err = errors.Join(err, tx.Enqueue(record.Message{Channel: "ops", Note: note}))
			}
			return err
		})
		o.advance(2 * time.Second)
		o.wantAttempts("ops 0@0s, ops 8@1s, ops 9@2s")
		o.wantDelivery("7", record.DeliveryFailed)
		if !strings.Contains(o.texts[1], "7 older messages were dropped") || o.texts[2] != "" {
			t.Errorf("the channel read %q", o.texts)
		}
		if sum, _ := o.store.Outbox(o.t.Context(), time.Now()); sum != (record.Outbox{Pending: store.MaxBacklog - 3, Failed: 7}) {
			t.Errorf("the outbox is %+v", sum)
		}
	})
}

func TestMessageOutlivesABriefAbsenceOfItsChannel(t *testing.T) {
	if testing.Short() {
		t.Skip("simulates a day of retries")
	}
	inOutbox(t, func(o *outbox) {
		o.queue(toOps, "a")
		o.advance(time.Hour)
		o.wantDelivery("a", record.DeliveryPending)
		o.advance(removedChannelGrace)
		o.wantDelivery("a", record.DeliveryFailed, "ops")
	})
}

func TestRacingFlushesSendEachMessageOnce(t *testing.T) {
	s, dir := newService(t, "webhook", answering(200, "")), t.TempDir()
	var flushes sync.WaitGroup
	for i := range 5 {
		flushes.Go(func() {
			st, err := store.Open(t.Context(), filepath.Join(dir, "db"))
			if err != nil {
				t.Error(err)
				return
			}
			defer st.Close()
			m := record.Message{Channel: "ops", Note: record.Note{ID: fmt.Sprint(i)}}
			sender := NewSender(st, filepath.Join(dir, "lock"), joinTexts, ignoreFault)
			sender.Configure([]config.Notify{s.channel.Notify}, nil)
			err = errors.Join(st.Update(t.Context(), func(tx *store.Tx) error { return tx.Enqueue(m) }), sender.Flush(t.Context()))
			if got, _ := st.Delivery(t.Context(), m.ID); err != nil || got != record.DeliveryDelivered {
				t.Errorf("after a flush, %s is %s: %v", m.ID, got, err)
			}
		})
	}
	flushes.Wait()
	if n := len(s.requests()); n != 5 {
		t.Errorf("5 messages took %d requests", n)
	}
}

func TestTwoFailuresFarApartAreAFailingChannel(t *testing.T) {
	now := time.Now()
	for gap, want := range map[time.Duration]bool{time.Second: false, time.Hour: true} {
		m, first := applyResult(record.Message{Note: record.Note{CreatedAt: now.Add(-24 * time.Hour)}}, result{outcome: failed}, now)
		if _, second := applyResult(m, result{outcome: failed}, now.Add(gap)); first != nil || (second != nil) != want {
			t.Errorf("%v apart, the failures are %v and %v", gap, first, second)
		}
	}
}
