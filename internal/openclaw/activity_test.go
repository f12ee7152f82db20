package openclaw

import (
	"encoding/json"
	"testing"
)

// The rows and events are those of real gateways, trimmed, with their times moved.

func TestWhatASessionSaysOfItsLatestTurn(t *testing.T) {
	const times = `"startedAt":1800000001000,"endedAt":1800000002000}`
	for row, want := range map[string]string{
		`{"status":"done",` + times: "good",
		`{"status":"failed","lastRunError":"Authentication failed (provider returned HTTP 401).",` + times: "failed auth",
		`{"status":"failed","lastRunError":"aborted | agent run aborted | OPENCLAW_DIRECT_ABORT",` + times: "nothing",
		`{"status":"killed",` + times:                                           "nothing",
		`{"status":"failed",` + times:                                           "failed ",
		`{"status":"running","startedAt":1800000001000}`:                        "nothing",
		`{"key":"agent:main:cron:1","updatedAt":1800000001000}`:                 "nothing",
		`{"status":"failed","startedAt":1800000009000,"endedAt":1800000002000}`: "nothing",
	} {
		var r turnRow
		if err := json.Unmarshal([]byte(row), &r); err != nil {
			t.Fatal(err)
		}
		got := "nothing"
		if turn, ended := new(Client).endedTurn(r); ended && turn.Error == "" {
			got = "good"
		} else if ended {
			got = "failed " + string(turn.Cause)
		}
		if got != want {
			t.Errorf("%s says %q, want %q", row, got, want)
		}
	}
}

func TestShortenedErrorKeepsOnlyWholeWords(t *testing.T) {
	row := turnRow{session: session{Status: "failed"}, EndedAt: 1800000002000}
	row.LastRunError = "⚠️ The configured model is unavailable from the pro ... nt. This needs a config update."
	if turn, _ := new(Client).endedTurn(row); turn.Error != "The configured model is unavailable from the … This needs a config update." {
		t.Errorf("got %q", turn.Error)
	}
}

func TestWhichCronRunSaysAnythingOfTheAgent(t *testing.T) {
	for row, want := range map[string]bool{
		`"status":"ok","model":"primary"`: true,
		`"status":"ok"`:                   false, // a command
		`"status":"error","errorReason":"auth","error":"Authentication failed","model":"primary"`: true,
		`"status":"error","errorReason":"model_not_found","error":"not found","model":"primary"`:  true,
		`"status":"error","errorReason":"model_not_found","error":"not found","model":"its-own"`:  false,
		`"status":"error","errorReason":"timeout","error":"cron: job execution timed out"`:        false,
		`"status":"error","error":"command exited with code 1"`:                                   false,
	} {
		run := readCronRun([]byte(`{"jobId":"j","runAtMs":1800000001000,"deliveryStatus":"unknown",` + row + "}"))
		if _, got := run.turn([]string{"primary"}); got != want {
			t.Errorf("%s: got %v", row, got)
		}
	}
}

func TestOnlyADeliveryOfAChatsTurnIsAReply(t *testing.T) {
	const start = 1800000000000
	refused := recordedEvent{Type: "message.delivery.error", Channel: "telegram", TS: start + 60_000}
	for name, tt := range map[string]struct {
		end  recordedEvent
		want bool
	}{
		"at the end of a turn": {recordedEvent{Channel: "telegram", TS: start + 60_010, DurationMs: 900}, true},
		"during a long turn":   {recordedEvent{Channel: "telegram", TS: start + 90_000, DurationMs: 80_000}, true},
		"after a heartbeat":    {recordedEvent{Channel: "unknown", TS: start + 59_000, DurationMs: 900}, true},
		"of a cron job":        {recordedEvent{Channel: "cron", TS: start + 60_010, DurationMs: 900}, false},
		"long after a turn":    {recordedEvent{Channel: "telegram", TS: start, DurationMs: 900}, false},
	} {
		tt.end.Type, tt.end.Outcome = "message.processed", "completed"
		r := readRecording([]recordedEvent{tt.end, refused})
		if r.DeliveryFailed.IsZero() || r.ReplyFailed.IsZero() == tt.want {
			t.Errorf("%s: got %+v", name, r)
		}
	}
}
