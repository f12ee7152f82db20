package openclaw_test

import (
	"errors"
	"html"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

var owner = record.Chat{Channel: "telegram", To: "4242"}

func TestSendSortsEachFailure(t *testing.T) {
	queued := func(message string) string {
		return refuse(`{"code":"UNAVAILABLE","details":{"code":"OUTBOUND_DELIVERY_QUEUED"},"message":"` + message + `"}`)
	}
	older := func(message string) string { return refuse(`{"code":"UNAVAILABLE","message":"` + message + `"}`) }
	for frame, want := range map[string]string{
		ok(`{"messageId":"1"}`): "sent",
		queued("OutboundDeliveryError: Call to 'sendMessage' failed! (403: Forbidden)"):             "refused",
		older("GrammyError: Call to 'sendMessage' failed! (400: Bad Request: chat not found)"):      "refused",
		refuse(`{"code":"INVALID_REQUEST","message":"unsupported channel: slack"}`):                 "refused",
		queued("OutboundDeliveryError: Call to 'sendMessage' failed! (500: Internal Server Error)"): "try again",
		older("GrammyError: Call to 'sendMessage' failed! (429: Too Many Requests)"):                "try again",
		queued("OutboundDeliveryError: something new"):                                              "queued",
		older("HttpError: Network request for 'sendMessage' failed!"):                               "queued",
		older("gateway is draining"): "away",
		hangUp:                       "try again", // it may have arrived
	} {
		client, _ := connect(t, methods{"send": always(frame)})
		got := "try again"
		switch err := client.Send(t.Context(), owner, "id", "text"); {
		case err == nil:
			got = "sent"
		case errors.Is(err, openclaw.ErrRefused):
			got = "refused"
		case errors.Is(err, openclaw.ErrQueued):
			got = "queued"
		case errors.Is(err, openclaw.ErrUnavailable):
			got = "away"
		}
		equal(t, frame, got, want)
	}
}

func TestEachAttemptHasItsOwnKeyAndAnyCounts(t *testing.T) {
	var w *fakeGateway
	client, w := connect(t, methods{
		"send": always(ok(`{}`)),
		"sessions.list": always(ok(`{"sessions":[{"key":"other","deliveryContext":{"channel":"telegram","to":"telegram:1"}},
			{"key":"routed","deliveryContext":{"channel":"telegram","to":"telegram:4242"}}]}`)),
		"chat.history": func(p params) []string {
			if p.SessionKey != "routed" {
				return []string{ok(`{"messages":[]}`)}
			}
			key := w.asked("send")[1].IdempotencyKey
			return []string{ok(`{"messages":[{"role":"assistant","model":"delivery-mirror","idempotencyKey":"` + key + `"}]}`)}
		},
	})
	thread := record.Chat{Channel: "telegram", To: "4242", Account: "work", Thread: "9"}
	must(t, client.Send(t.Context(), thread, "note.1", "text"))
	must(t, client.Send(t.Context(), thread, "note.1", "text"))
	sends := w.asked("send")
	if sends[0].IdempotencyKey == sends[1].IdempotencyKey || sends[0].AccountID != "work" || sends[0].ThreadID != "9" {
		t.Errorf("sent %+v", sends)
	}
	for id, want := range map[string]bool{"note.1": true, "note": false, "note.12": false} {
		sent, err := client.Sent(t.Context(), thread, id)
		must(t, err)
		equal(t, "sent "+id, sent, want)
	}
}

func TestTextStaysText(t *testing.T) {
	client, w := connect(t, methods{"send": always(ok(`{}`))})
	sent := func(err error) string {
		must(t, err)
		sends := w.asked("send")
		return sends[len(sends)-1].Message
	}
	const plain = "zero_work: 简报 (run 3) failed at 07:00."
	equal(t, "plain text", sent(client.Send(t.Context(), owner, "id", plain)), plain)
	equal(t, "an agent's reply", sent(client.SendMarkdown(t.Context(), owner, "id", "**News**")), "**News**")
	equal(t, "Telegram's own tags", sent(client.Send(t.Context(), owner, "id", "a<b>x")), "a`<b>`x")
	discord := record.Chat{Channel: "discord", To: "1"}
	equal(t, "another channel", sent(client.Send(t.Context(), discord, "id", "``` @everyone")), "````\n``` @everyone\n````")

	for text, active := range map[string]string{
		"**bold**": "*", "[a](b)": "[", "<x>": "<", "_it_": "_", "# head": "# ",
		"MEDIA:/tmp/x": "MEDIA:", "NO_REPLY": "NO_REPLY", "&amp;": "&amp;", "[[reply_to:1]]": "[[",
	} {
		if got := sent(client.Send(t.Context(), owner, "id", text)); strings.Contains(got, active) || html.UnescapeString(got) != text {
			t.Errorf("%q was sent as %q", text, got)
		}
	}
}

func TestWakeCannotBecomeACommand(t *testing.T) {
	client, w := connect(t, methods{"agent": always(ok(`{"status":"accepted"}`))})
	must(t, client.Wake(t.Context(), record.Conversation{Key: "agent:main:main", Chat: owner}, "K", "/new"))
	equal(t, "request", w.asked("agent"),
		[]params{{SessionKey: "agent:main:main", IdempotencyKey: "K", Channel: "telegram", To: "4242", Message: "[clawsup K]\n/new"}})
}

func TestTurnWeighsEveryRecord(t *testing.T) {
	const (
		prompt    = `{"role":"user","content":"[Sat 07:00] [clawsup K]\ngo on"}`
		reply     = `{"role":"assistant","stopReason":"stop","content":[{"type":"text","text":"done"}]}`
		forgotten = `{"status":"timeout"}`
	)
	for name, tt := range map[string]struct {
		wait, history, ledger string
		busy                  bool
		want                  record.Turn
	}{
		"never asked": {forgotten, `{"messages":[` + reply + `]}`, ``, false, record.Turn{State: record.TurnUnknown}},
		"queued": {forgotten, `{"pendingInputs":{"items":[{"runId":"K","state":"queued"}]}}`, ``, true,
			record.Turn{State: record.TurnQueued}},
		"lost": {forgotten, `{"pendingInputs":{"items":[{"runId":"K","state":"interrupted"}]}}`, ``, false,
			record.Turn{State: record.TurnLost}},
		"perhaps queued, in 2026.5.7": {forgotten, `{}`, ``, true, record.Turn{State: record.TurnQueued}},
		"started": {forgotten, `{"messages":[` + prompt + `,{"role":"user","content":"hi"},` + reply + `]}`, ``, true,
			record.Turn{State: record.TurnStarted}},
		"only in the transcript": {forgotten, `{"messages":[` + prompt + `,` + reply + `]}`, ``, false,
			record.Turn{State: record.TurnFinished}},
		"silent, in 2026.5.7": {`{"status":"ok"}`, `{"messages":[` + prompt + `]}`, ``, false,
			record.Turn{State: record.TurnFinished, Silent: true}},
		"only in the ledger": {forgotten, `{}`,
			`{"action":"agent.run.finished","status":"succeeded"},{"action":"tool.action.started","toolName":"exec"}`, false,
			record.Turn{State: record.TurnFinished, Tools: []string{"exec"}}},
		"a fallback took over": {forgotten, `{}`, `{"action":"agent.run.started"},{"action":"agent.run.finished","status":"failed"}`,
			true, record.Turn{State: record.TurnStarted}},
		"failed": {`{"status":"error","error":"401 for hunter2"}`, `{}`, ``, false,
			record.Turn{State: record.TurnFailed, Error: "401 for [secret]"}},
	} {
		status := map[bool]string{true: "running", false: "done"}[tt.busy]
		client, _ := connect(t, methods{
			"agent.wait":    always(ok(tt.wait)),
			"chat.history":  always(ok(tt.history)),
			"audit.list":    always(ok(`{"events":[` + tt.ledger + `]}`)),
			"sessions.list": always(ok(`{"sessions":[{"key":"main","status":"` + status + `"}]}`)),
		})
		turn, err := client.Turn(t.Context(), "main", "K")
		must(t, err)
		equal(t, name, turn, tt.want)
	}
}

func TestChannelsNamesWhatIsDown(t *testing.T) {
	client, w := connect(t, methods{"channels.start": always(ok(`{}`)), "channels.status": always(ok(`{"channelAccounts":{
		"discord":[{"accountId":"default","enabled":false,"running":false}],
		"slack":[{"accountId":"default","running":true}],
		"telegram":[{"accountId":"a","running":false},
			{"accountId":"b","running":true,"connected":false,"lastError":"hunter2 is bad"},
			{"accountId":"c","connected":true}]}}`))})
	channels, err := client.Channels(t.Context())
	must(t, err)
	equal(t, "channels", channels,
		[]record.ChannelState{{Name: "slack", Connected: true}, {Name: "telegram", Detail: "a: not running; b: [secret] is bad"}})
	must(t, client.StartChannel(t.Context(), "telegram"))
	equal(t, "started", w.asked("channels.start"), []params{{Channel: "telegram", AccountID: "a"}})
}
