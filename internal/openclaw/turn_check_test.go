package openclaw_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/openclaw"
)

func TestATestTurnTellsARefusalFromAPassingFailure(t *testing.T) {
	accepted := ok(`{"status":"accepted"}`)
	fails := func(text string) method {
		return always(accepted, refuse(fmt.Sprintf(`{"code":"UNAVAILABLE","message":%q}`, text)))
	}
	answers := func(attempts string) method {
		meta := `{"agentMeta":{"fallbackAttempts":` + attempts + `}}`
		return always(accepted, ok(`{"status":"ok","result":{"payloads":[{"text":"OK"}],"meta":`+meta+`}}`))
	}
	for name, tt := range map[string]struct {
		agent method
		want  openclaw.TurnCheck
	}{
		"good":  {answers(`[]`), openclaw.TurnCheck{Succeeded: true}},
		"key":   {fails("Authentication failed (provider returned HTTP 401)."), openclaw.TurnCheck{Refused: true}},
		"model": {fails("The selected model was not found by the provider. Check the model id."), openclaw.TurnCheck{Refused: true}},
		"paused": {fails(`Inline API key for provider "mock" is temporarily disabled after a provider auth/billing failure. ` +
			"Retry after about 5 minutes, or switch to a different auth profile/API key."),
			openclaw.TurnCheck{Passing: true, PausedFor: 5 * time.Minute}},
		"a fault of the gateway":  {fails("TypeError: x is not a function"), openclaw.TurnCheck{}},
		"overloaded":              {fails("FailoverError: 503 overloaded"), openclaw.TurnCheck{Passing: true}},
		"a fallback hides a typo": {answers(`[{"reason":"model_not_found"}]`), openclaw.TurnCheck{Refused: true}},
		"a fallback steps in":     {answers(`[{"reason":"rate_limit"}]`), openclaw.TurnCheck{Passing: true}},
		"no answer":               {always(accepted), openclaw.TurnCheck{Passing: true}},
	} {
		t.Run(name, func(t *testing.T) {
			client, gateway := connect(t, methods{"agent": tt.agent, "sessions.delete": always(ok(`{}`))})
			limit := map[bool]time.Duration{true: 10 * time.Millisecond, false: time.Minute}[name == "no answer"]
			got := client.TestTurn(t.Context(), "gone", "r1", limit)
			got.Detail = ""
			equal(t, "the check", got, tt.want)
			equal(t, "what is deleted", gateway.asked("sessions.delete"), []params{{Key: "agent:main:clawsup-smoke-r1"}})
		})
	}
}

func TestOnlyATurnThatBeganOnTheConfigCounts(t *testing.T) {
	const edit = 1798712000000
	row := func(status string, began int, more string) string {
		return fmt.Sprintf(`{"status":%q,"startedAt":%d,"updatedAt":%d%s}`, status, edit+began, edit+9000, more)
	}
	const refused = `,"lastRunError":"Authentication failed"`
	for name, tt := range map[string]struct {
		rows               string
		succeeded, refused bool
	}{
		"none":                        {rows: list()},
		"it began after":              {rows: list(row("done", 1, `,"model":"primary"`)), succeeded: true},
		"it made the edit":            {rows: list(row("done", -1, ""))},
		"it has a model of its own":   {rows: list(row("done", 1, `,"model":"other"`))},
		"it still runs":               {rows: list(row("running", 1, ""))},
		"a later one was refused":     {rows: list(row("done", 1, ""), row("failed", 2, refused)), refused: true},
		"an earlier one was refused":  {rows: list(row("done", 2, ""), row("failed", 1, refused)), succeeded: true},
		"it failed for another cause": {rows: list(row("failed", 1, `,"lastRunError":"aborted"`))},
	} {
		client, _ := connect(t, methods{"sessions.list": always(ok(`{"defaults":{"model":"primary"},"sessions":` + tt.rows + `}`))})
		got, err := client.LatestTurn(t.Context(), time.UnixMilli(edit))
		must(t, err)
		equal(t, name, []bool{got.Succeeded, got.Refused}, []bool{tt.succeeded, tt.refused})
	}
}
