package notify

import (
	"context"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
)

func TestTestMessagesTakeEveryRouteOfAnAlert(t *testing.T) {
	hook := newService(t, "webhook", answering(500, "down")).channel.Notify
	bot := newService(t, "telegram", answering(200, `{"ok":true}`)).channel.Notify
	bot.Name = "bot"
	group := config.Notify{Name: "group", Kind: config.NotifyGateway, To: "telegram:-7"}
	gateway := &fakeGateway{owner: ownerChat, bots: []config.Notify{bot}}
	gateway.send = func(context.Context, record.Chat, string, string) error { return nil }
	sentTo := func(place string) record.ChannelTest {
		return record.ChannelTest{Channel: "gateway " + place, Kind: "gateway", Delivered: true, Answer: "sent by the gateway"}
	}
	for _, tt := range []struct {
		name     string
		channels []config.Notify
		gateway  Gateway
		want     []record.ChannelTest
	}{
		{"nothing is configured", nil, nil, []record.ChannelTest{}},
		{"the bot stands in for a channel", nil, gateway,
			[]record.ChannelTest{{Channel: "bot", Kind: "telegram", Delivered: true, Answer: "ok"}, sentTo("telegram:4242")}},
		{"channels come before chats", []config.Notify{group, hook}, gateway,
			[]record.ChannelTest{{Channel: "ops", Kind: "webhook", Answer: "HTTP 500 down"},
				sentTo("telegram:4242"), sentTo("telegram:-7")}},
	} {
		routes := NewRoutes(&config.Config{Gateway: config.Gateway{Kind: config.KindOpenClaw}, Notify: tt.channels})
		if diff := cmp.Diff(tt.want, SendTest(t.Context(), routes, tt.channels, tt.gateway, "mini")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", tt.name, diff)
		}
	}
}
