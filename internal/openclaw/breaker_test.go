package openclaw_test

import (
	"net/http"
	"testing"

	"github.com/clawsup/clawsup/internal/openclaw"
)

func TestSuppressedChannelsAreToldFromFailingOnes(t *testing.T) {
	for body, want := range map[string][]string{
		`{"ready":true,"failing":[]}`:                                         nil,
		`{"ready":false,"failing":["telegram"]}`:                              nil,
		`{"ready":false,"failing":["irc"],"suppressed":["slack","telegram"]}`: {"slack", "telegram"},
	} {
		equal(t, body, openclaw.ReadHealth(http.StatusOK, []byte(body)).Suppressed, want)
	}
}

func TestOnlyWhatTheBreakerHoldsIsStarted(t *testing.T) {
	const held = `"running":false,"lastError":"gateway restart-loop breaker tripped: 3 unclean boot(s) within 300000ms"`
	for name, tt := range map[string]struct {
		account          string
		started, awaited bool
	}{
		"held":                    {held + `,"lastStopAt":null`, true, true},
		"held, with no reason":    {`"running":false`, true, true},
		"stopped while held":      {held + `,"lastStopAt":1798713039314`, false, false},
		"stopped after its start": {`"running":false,"connected":false,"lastStopAt":1798713044242,"lastError":null`, false, false},
		"disabled":                {held + `,"enabled":false`, false, false},
		"never asked for":         {`"running":false,"lastError":"ambient channel credentials suppressed"`, false, false},
		"refused":                 {`"running":false,"lastStopAt":1798713044242,"lastError":"token unauthorized"`, false, true},
		"connecting":              {`"running":true,"connected":false`, false, true},
		"connected":               {`"running":true,"connected":true,"lastStopAt":1798713039314`, false, false},
	} {
		client, w := connect(t, methods{"channels.start": always(ok(`{}`)), "channels.status": always(ok(`{"channelAccounts":{
			"slack":[{"accountId":"default","running":false}],
			"telegram":[{"accountId":"a",` + tt.account + `},{"accountId":"b","running":false,"lastStopAt":1}]}}`))})
		awaited, err := client.LiftBreaker(t.Context(), []string{"telegram"})
		must(t, err)
		equal(t, name+": awaited", len(awaited) > 0, tt.awaited)
		equal(t, name+": started", w.asked("channels.start"), map[bool][]params{true: {{Channel: "telegram", AccountID: "a"}}}[tt.started])
	}
}
