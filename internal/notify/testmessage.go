package notify

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
)

// SendTest sends a test message by each route that an alert could take,
// concurrently and without the outbox. gateway may be nil.
func SendTest(ctx context.Context, routes Routes, channels []config.Notify, gateway Gateway, host string) []record.ChannelTest {
	note := record.Note{ID: "test-" + rand.Text()[:10], Kind: record.KindTest, CreatedAt: time.Now()}
	direct := slices.DeleteFunc(slices.Clone(channels), func(c config.Notify) bool { return c.Kind == config.NotifyGateway })
	var chats []record.Chat
	var bots []config.Notify
	if gateway != nil {
		if !slices.ContainsFunc(direct, func(c config.Notify) bool { return !c.JobsOnly }) {
			bots = gateway.OwnerBots()
			direct = slices.Concat(bots[:min(len(bots), 1)], direct)
		}
		chats = routes.chats(gateway.Owner())
	}

	try := func(name string, kind config.NotifyKind, send func(context.Context, record.Message) result) record.ChannelTest {
		m := record.Message{Note: note}
		m.Text = fmt.Sprintf("This is a test from clawsup on %s, by way of %s.", host, name)
		res := send(ctx, m)
		return record.ChannelTest{Channel: name, Kind: string(kind), Delivered: res.outcome == delivered, Answer: res.answer}
	}
	tests := make([]record.ChannelTest, len(direct)+len(chats))
	var wg sync.WaitGroup
	for i, c := range direct {
		send := newChannel(c).send
		if len(bots) > 0 && i == 0 {
			send = func(ctx context.Context, m record.Message) result { return sendByAnyBot(ctx, bots, m) }
		}
		wg.Go(func() { tests[i] = try(c.Name, c.Kind, send) })
	}
	for i, chat := range chats {
		send := func(ctx context.Context, m record.Message) result {
			return withConn(ctx, gateway, func(ctx context.Context, conn Conn) result {
				return resultOf(conn.Send(ctx, chat, m.ID, m.Text))
			})
		}
		wg.Go(func() { tests[len(direct)+i] = try(record.GatewayChannel+" "+chat.Place(), config.NotifyGateway, send) })
	}
	wg.Wait()
	return tests
}
