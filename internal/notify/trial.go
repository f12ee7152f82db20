package notify

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
)

// Try sends a test message by each way that an alert could take, side by
// side and outside the outbox. gateway may be nil.
func Try(ctx context.Context, routes Routes, channels []config.Notify, gateway Gateway, where string) []record.Trial {
	note := record.Note{ID: "test-" + rand.Text()[:10], Kind: record.KindTest, CreatedAt: time.Now()}
	trials := []record.Trial{}
	var sends []func(record.Message) result
	add := func(name string, kind config.NotifyKind, send func(record.Message) result) {
		trials, sends = append(trials, record.Trial{Channel: name, Kind: string(kind)}), append(sends, send)
	}
	direct := func(c config.Notify) {
		add(c.Name, c.Kind, func(m record.Message) result { return newChannel(c).send(ctx, m) })
	}

	for _, c := range channels {
		if c.Kind != config.NotifyGateway {
			direct(c)
		}
	}
	if gateway != nil {
		if bot, ok := gateway.OwnerBot(); ok && len(trials) == 0 {
			direct(bot)
		}
		for _, chat := range routes.chats(gateway.Owner()) {
			add(record.GatewayChannel+" "+chat.Place(), config.NotifyGateway, func(m record.Message) result {
				return tryChat(ctx, gateway, chat, m).scrubbed()
			})
		}
	}

	var wg sync.WaitGroup
	for i, send := range sends {
		m := record.Message{Note: note}
		m.Text = fmt.Sprintf("This is a test from clawsup on %s, by way of %s.", where, trials[i].Channel)
		wg.Go(func() {
			res := send(m)
			trials[i].Delivered, trials[i].Answer = res.outcome == delivered, res.answer
		})
	}
	wg.Wait()
	return trials
}

func tryChat(ctx context.Context, gateway Gateway, chat record.Chat, m record.Message) result {
	conn, err := dial(ctx, gateway)
	if err != nil {
		return resultOf(err)
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, gatewayTimeout)
	defer cancel()
	return resultOf(conn.Send(ctx, chat, m.ID, m.Text))
}
