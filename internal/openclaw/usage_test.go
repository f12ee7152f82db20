package openclaw_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

const usageEpoch = 1_800_000_000_000

func TestModelCallsAreReadFromEitherTranscript(t *testing.T) {
	row := func(ms int, fields string) string { return fmt.Sprintf(`{"timestamp":%d,%s}`, usageEpoch+ms, fields) }
	transcript := always(ok(`{"messages":` + list(
		row(1, `"role":"assistant","usage":{"input":999}`),
		row(2, `"role":"user","content":"hello"`),
		row(3, `"role":"assistant","usage":{"input":100,"output":7,"cacheWrite":20,"cacheRead":5000,"totalTokens":5127},`+
			fmt.Sprintf(`"__openclaw":{"recordTimestampMs":%d}`, usageEpoch+6)),
		row(7, `"role":"assistant","model":"delivery-mirror"`),
		row(8, `"role":"user","content":"check","provenance":{"sourceTool":"heartbeat"}`),
		row(9, `"role":"assistant","stopReason":"toolUse","usage":{"totalTokens":50}`),
	) + `}`))
	main := openclaw.UsedSession{Key: "agent:main:main", Spender: record.Spender{Kind: record.SpenderConversation, ID: "agent:main:main"}}
	want := []record.Charge{
		{At: time.UnixMilli(usageEpoch + 6), By: main.Spender, Tokens: 627},
		{At: time.UnixMilli(usageEpoch + 9), By: record.Spender{Kind: record.SpenderHeartbeat}, Tokens: 50},
	}
	for _, name := range []string{"sessions.get", "chat.history"} {
		client, _ := connect(t, methods{name: transcript})
		calls, ended, err := client.ModelCalls(t.Context(), main, time.UnixMilli(usageEpoch+5))
		if err != nil || ended || !slices.Equal(calls, want) {
			t.Errorf("from %s: got %v, %v, %v", name, calls, ended, err)
		}
	}
}

func TestUsedSessionsSayWhoSpends(t *testing.T) {
	client, _ := connect(t, methods{"sessions.list": always(ok(`{"sessions":` + list(
		`{"key":"agent:main:cron:j1","label":"Automation: brief"}`, `{"key":"agent:main:cron:j2:run:r","label":"Cron: hunter2"}`,
		`{"key":"agent:main:subagent:s"}`, `{"key":"agent:main:main","displayName":"Op"}`,
	) + `}`))})
	sessions, err := client.UsedSessions(t.Context(), time.Now())
	must(t, err)
	want := []record.Spender{
		{Kind: record.SpenderJob, ID: "j1", Name: "brief"}, {Kind: record.SpenderJob, ID: "j2", Name: client.Mask("hunter2")},
		{Kind: record.SpenderSubagent, ID: "agent:main:subagent:s"}, {Kind: record.SpenderConversation, ID: "agent:main:main", Name: "Op"},
	}
	if !slices.EqualFunc(sessions, want, func(s openclaw.UsedSession, by record.Spender) bool { return s.Spender == by }) {
		t.Errorf("got %+v", sessions)
	}
}

func TestJobChargesLeaveOutWhatAConversationShows(t *testing.T) {
	row := func(ms int, fields string) string {
		return fmt.Sprintf(`{"jobId":"j","runAtMs":%d,%s}`, usageEpoch+ms, fields)
	}
	client, _ := connect(t, methods{"cron.runs": always(ok(`{"entries":` + list(
		row(5, `"usage":{"total_tokens":254}`),
		row(4, `"status":"error"`),
		row(3, `"sessionKey":"agent:main:main","usage":{"input_tokens":1}`),
		row(0, `"durationMs":2,"sessionKey":"agent:a:cron:j","usage":{"input_tokens":10,"output_tokens":1,"cache_read_tokens":1000}`),
		row(0, `"usage":{"input_tokens":999}`),
	) + `}`))})
	charges, err := client.JobCharges(t.Context(), time.UnixMilli(usageEpoch+1))
	if err != nil || len(charges) != 2 || charges[0].Tokens != 111 || charges[1].Tokens != 254 {
		t.Errorf("got %+v, %v", charges, err)
	}
}
