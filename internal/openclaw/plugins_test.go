package openclaw_test

import (
	"testing"

	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

func TestEachPluginHasOneState(t *testing.T) {
	client, _ := connect(t, methods{"health": always(ok(`{"plugins":{"loaded":["svc","telegram"],
		"errors":[{"id":"bad","error":"Error: hunter2"},{"id":"svc","error":"service a: boom"},{"id":"svc","error":"service b: boom"}],
		"unavailable":[{"id":"torn","diagnostic":{"reason":"missing-main-entry"}}]}}`))})
	plugins, err := client.Plugins(t.Context())
	must(t, err)
	equal(t, "the plugins", plugins, []record.PluginState{
		{ID: "bad", Error: client.Mask("Error: hunter2")}, {ID: "svc", Error: "service a: boom"},
		{ID: "telegram"}, {ID: "torn", Error: "missing-main-entry"},
	})
}

func TestInventoryTellsAChannelThatIsGoneFromAPartialAnswer(t *testing.T) {
	const up = `{"enabled":true,"configured":true,"running":true}`
	for answer, want := range map[string]openclaw.Presence{
		`{"channelAccounts":{"telegram":[` + up + `]}}`:                       openclaw.PresenceWorking,
		`{"channelAccounts":{"telegram":[{"enabled":false},` + up + `]}}`:     openclaw.PresenceWorking,
		`{"channelAccounts":{"telegram":[{"connected":false}]}}`:              openclaw.PresenceDown,
		`{"channelAccounts":{"telegram":[{"enabled":false}]}}`:                openclaw.PresenceOff,
		`{"channelAccounts":{"telegram":[{"configured":false}]}}`:             openclaw.PresenceOff,
		`{"channelAccounts":{}}`:                                              openclaw.PresenceUnlisted,
		`{"partial":true,"channelAccounts":{}}`:                               openclaw.PresenceUnknown,
		`{"partial":true,"channelAccounts":{"telegram":[{"enabled":false}]}}`: openclaw.PresenceUnknown,
		`{}`: openclaw.PresenceUnknown,
	} {
		client, _ := connect(t, methods{"channels.status": always(ok(answer))})
		inventory, err := client.Inventory(t.Context(), nil, nil)
		must(t, err)
		equal(t, answer, inventory.Of(record.Capability{Kind: record.CapabilityChannel, ID: "telegram"}), want)
	}
}
