package notify

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
)

func TestRoutes(t *testing.T) {
	cfg := &config.Config{Gateway: config.Gateway{Kind: config.KindOpenClaw}, Notify: []config.Notify{
		{Name: "ops", Kind: "webhook"}, {Name: "group", Kind: "gateway", To: "telegram:-7"},
	}}
	routes := NewRoutes(cfg)
	jobsOnly := NewRoutes(&config.Config{Notify: cfg.Notify[:1]})
	for want, messages := range map[string][]record.Message{
		"gateway, ops, gateway telegram:-7":               routes.ToOwner(record.Note{}),
		"gateway telegram:4242, ops, gateway telegram:-7": routes.ToConversation(record.Note{}, ownerChat),
		"gateway telegram:-7, ops":                        routes.ToConversation(record.Note{}, groupChat),
		"ops, gateway telegram:-7":                        routes.ToConversation(record.Note{}, record.Chat{}),
		"gateway telegram:-7":                             routes.ToChat(record.Note{}, groupChat),
		"ops":                                             jobsOnly.ToOwner(record.Note{}),
	} {
		var got []string
		for _, m := range messages {
			got = append(got, m.Destination())
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}

	withBot := &fakeGateway{owner: ownerChat, bots: []config.Notify{{}}}
	want := record.Routes{Channels: []string{"ops"}, Chats: []string{"telegram:4242", "telegram:-7"}}
	if diff := cmp.Diff(want, routes.Describe(withBot)); diff != "" {
		t.Error(diff)
	}
	stock := NewRoutes(&config.Config{Gateway: cfg.Gateway})
	if got := stock.Describe(withBot); !got.OwnerBot || got.Warning != "" {
		t.Errorf("with a bot: %+v", got)
	}
	if got := stock.Describe(&fakeGateway{owner: ownerChat}); !strings.Contains(got.Warning, "Nothing could reach the owner") {
		t.Errorf("with no bot: %+v", got)
	}
}
