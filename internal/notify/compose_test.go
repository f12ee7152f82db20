package notify

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/clawsup/clawsup/internal/record"
)

// phone adds a channel that people read, whose messages hold 300 characters.
func (o *outbox) phone(answer func(ctx context.Context, n int) result) {
	const name = "phone"
	o.channel(name, localLimit, answer)
	c := o.sender.transports.Get().channels[name]
	c.capacity = capacity{300, utf16.RuneLen}
	o.sender.transports.Get().channels[name] = c
}

func (o *outbox) wantTexts(want ...string) {
	o.t.Helper()
	if !slices.Equal(o.texts, want) {
		o.t.Errorf("sent %q, want %q", o.texts, want)
	}
}

func messageTo(channel string, kind record.MessageKind) record.Message {
	return record.Message{Channel: channel, Note: record.Note{Kind: kind}}
}

func TestNewsThatComesTogetherIsOneMessageExceptForAProgram(t *testing.T) {
	inOutbox(t, func(o *outbox) {
		o.phone(failing(0, result{}))
		o.channel("hook", localLimit, failing(0, result{}))
		for _, id := range []string{"incident-a-1", "incident-b-1"} {
			o.queue(messageTo("phone", record.KindAlert), id)
			o.queue(messageTo("hook", record.KindAlert), id)
			o.advance(3 * time.Second)
		}
		o.advance(time.Minute)
		o.wantAttempts("hook incident-a-1@0s, hook incident-b-1@3s, phone incident-a-1@8s")
		o.wantTexts("text incident-a-1", "text incident-b-1", "text incident-a-1 + text incident-b-1")
		o.wantDelivery("incident-b-1", record.DeliveryDelivered)
	})
}

func TestGatheringEndsAtItsLimitAndHoldsUpNoRestart(t *testing.T) {
	inOutbox(t, func(o *outbox) {
		o.phone(failing(0, result{}))
		for _, id := range strings.Fields("a b c d e") {
			o.queue(messageTo("phone", record.KindAlert), "incident-"+id+"-1")
			o.advance(4 * time.Second)
		}
		o.wantAttempts("phone incident-a-1@20s")
		o.queue(messageTo("phone", record.KindAlert), "incident-f-1")
		o.queue(messageTo("phone", record.KindAnnounce), "restart")
		o.advance(0)
		o.wantAttempts("phone incident-f-1@20s, phone restart@20s")
	})
}

func TestABacklogIsOneDigestAndEachAnnouncementAndResumeMessage(t *testing.T) {
	inOutbox(t, func(o *outbox) {
		o.phone(failing(5, result{outcome: failed}))
		o.queue(messageTo("phone", record.KindAlert), "incident-a-1")
		o.queue(messageTo("phone", record.KindRun), "run")
		o.queue(messageTo("phone", record.KindAnnounce), "restart")
		o.queue(messageTo("phone", record.KindResume), "resume")
		o.queue(messageTo("phone", record.KindRecovery), "incident-a-2")
		o.advance(time.Hour)
		late := "(Delayed; written at " + o.began.Local().Format("15:04") + ".)\n"
		o.texts = o.texts[5:]
		o.wantTexts("text incident-a-1 + text restart + text incident-a-2", late+"text run", late+"text resume")

		o.queue(messageTo("phone", record.KindAlert), "incident-b-stale")
		o.advance(time.Hour)
		o.wantDelivery("incident-b-stale", record.DeliveryNone)
	})
}

func TestADigestThatArrivedUnconfirmedCoversOnlyWhatItHeld(t *testing.T) {
	inOutbox(t, func(o *outbox) {
		var g *fakeGateway
		g = o.gateway(func(context.Context, record.Chat) error {
			if _, again := g.arrived.LoadOrStore("incident-a-1", true); !again {
				return errors.New("no answer")
			}
			return nil
		})
		o.queue(toOwner, "incident-a-1", "incident-b-1")
		o.advance(gatherQuiet)
		o.queue(toOwner, "incident-c-1")
		o.advance(time.Minute)
		o.wantTexts("text incident-a-1 + text incident-b-1", "text incident-c-1")
	})
}

func TestTheGatewayDoesNotCarryTheNewsThatItIsDown(t *testing.T) {
	for _, resolved := range []bool{true, false} {
		inOutbox(t, func(o *outbox) {
			g := o.gateway(always(nil))
			g.down.Store(true)
			o.queue(toOwner, "incident-down-1")
			o.advance(time.Hour)
			g.down.Store(false)
			o.sender.RetryGateway()
			o.advance(10 * time.Second)
			o.wantAttempts("")
			want := "text incident-down-1" // the watch may be right after all
			if resolved {
				o.queue(toOwner, "incident-back-2")
				want += " + text incident-back-2"
			}
			o.advance(recoveryLag)
			o.wantTexts(want)
		})
	}
}

func TestALongTextGoesOnFromThePartThatFailed(t *testing.T) {
	inOutbox(t, func(o *outbox) {
		o.phone(func(_ context.Context, n int) result {
			return result{outcome: map[bool]outcome{true: failed, false: delivered}[n == 2]}
		})
		a, b, c := strings.Repeat("a", 80), strings.Repeat("b", 80), strings.Repeat("c", 80)
		o.queue(messageTo("phone", record.KindRun), a+"\n"+b+"\n"+c)
		o.stop()
		o.start()
		o.advance(time.Minute)
		if n := len(o.texts); n != 4 || !strings.HasSuffix(o.texts[0], a+"\n(1/3)") ||
			o.texts[2] != b+"\n(2/3)" || o.texts[3] != c+"\n(3/3)" {
			t.Errorf("sent %q", o.texts)
		}
	})
}

func TestEachServiceTakesEveryPartWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"word ", "\n", "天", "😀", "```", "<&>", "](", `"\`, strings.Repeat("x", 900)}
	for range 20 {
		var text strings.Builder
		for piece := random.IntN(len(pieces)); text.Len() < 30_000; {
			if random.IntN(300) == 0 {
				piece = random.IntN(len(pieces))
			}
			text.WriteString(pieces[piece])
		}
		for kind, b := range backends {
			if b.capacity.limit == 0 {
				continue
			}
			parts := b.capacity.split(text.String())
			cut := func(part string) bool {
				return truncate(part, b.capacity.limit-100, b.capacity.size) != part ||
					kind == "discord" && strings.Contains(codeBlock(part, ""), truncationMark)
			}
			if strings.Join(parts, "") != text.String() || slices.ContainsFunc(parts, cut) {
				t.Fatalf("%s loses some of %.80q", kind, text.String())
			}
		}
	}
}

func TestTheNextDigestCatchesUpOnAlertsThatWereRefused(t *testing.T) {
	inOutbox(t, func(o *outbox) {
		o.phone(failing(1, result{outcome: refused}))
		o.queue(messageTo("phone", record.KindAlert), "incident-a-1", "incident-b-1")
		o.advance(time.Hour)
		o.wantDelivery("incident-b-1", record.DeliveryFailed, "phone")
		o.queue(messageTo("phone", record.KindAlert), "incident-c-1")
		o.advance(time.Hour)
		o.wantTexts("text incident-a-1 + text incident-b-1", "text incident-a-1 + text incident-b-1 + text incident-c-1")
		o.wantDelivery("incident-a-1", record.DeliveryDelivered)
	})
}
