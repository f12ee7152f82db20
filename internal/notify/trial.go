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

// Trial is what one destination answered to a test message.
type Trial struct {
	Channel   string `json:"channel"`
	Kind      string `json:"kind"`
	Delivered bool   `json:"delivered"`
	Answer    string `json:"answer"`
}

// Try sends a test message by each way that an alert could take, side by
// side and outside the outbox. gateway may be nil.
func Try(ctx context.Context, cfg *config.Config, gateway Gateway, where string) []Trial {
	note := record.Note{ID: "test-" + rand.Text()[:10], Kind: record.KindTest, CreatedAt: time.Now()}
	var trials []Trial
	var sends []func(record.Message) result
	add := func(name string, kind config.NotifyKind, send func(record.Message) result) {
		trials, sends = append(trials, Trial{Channel: name, Kind: string(kind)}), append(sends, send)
	}
	direct := func(c config.Notify) {
		add(c.Name, c.Kind, func(m record.Message) result { return newChannel(c).send(ctx, m) })
	}

	for _, c := range cfg.Notify {
		if c.Kind != config.NotifyGateway {
			direct(c)
		}
	}
	if gateway != nil {
		if bot, ok := gateway.OwnerBot(); ok && len(trials) == 0 {
			direct(bot)
		}
		for _, chat := range NewRoutes(cfg).chats(gateway.Owner()) {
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
