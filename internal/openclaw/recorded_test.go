package openclaw_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/automation"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// The files in testdata are the answers of real gateways, with a stub model
// and a stub chat. Prompts are cut short, and a few large fields are left out.
var recordedAt = time.UnixMilli(1798268700000)

// replay answers as a release did. turn picks the recorded answer to an agent request.
func replay(t *testing.T, version, turn string) methods {
	data, err := os.ReadFile(filepath.Join("testdata", version+".jsonl"))
	must(t, err)
	var rows []string
	frames, all := map[string]string{}, methods{}
	for line := range bytes.Lines(data) {
		var r struct {
			Method, For    string
			Payload, Error json.RawMessage
		}
		must(t, json.Unmarshal(line, &r))
		frames[r.Method+r.For] = ok(string(r.Payload))
		if r.Error != nil {
			frames[r.Method+r.For] = refuse(string(r.Error))
		}
		if r.Method == "cron.runs" {
			rows = slices.Insert(rows, 0, string(r.Payload))
		}
		all[r.Method] = func(p params) []string { return []string{cmp.Or(frames[r.Method+p.SessionKey+p.Key], ok(`{}`))} }
	}
	all["cron.runs"] = always(ok(`{"entries":` + list(rows...) + `}`))
	all["agent"] = always(ok(`{"status":"accepted"}`), frames["agent"+turn])
	return all
}

func TestRecordedRunsOfBothReleases(t *testing.T) {
	// verdict, cause, boundary and delivery; then provider, model, runtime, fallback, tokens, tool calls and delivered
	for version, want := range map[string]map[string]string{
		"2026.9.6": {
			"working":        "ok - - delivered: mock primary openclaw no 254 1 yes",
			"talker":         "zero_work no_tool_calls - delivered: mock primary openclaw no 127 0 yes",
			"silent":         "hold - - none: mock primary openclaw no 127 0 no",
			"heartbeat":      "hold - - none: mock primary openclaw no 127 0 no",
			"broken":         "failed tool_failed tool none: mock primary openclaw no 254 1 no",
			"nomatch":        "hold - - none: mock primary openclaw no 254 1 no",
			"empty":          "zero_work empty_result runtime none: mock primary openclaw no 127 0 no",
			"refused":        "ok - delivery pending: mock primary openclaw no 127 0 no",
			"fallback":       "ok - - delivered: mock backup openclaw yes 127 0 yes",
			"login":          "failed auth auth none: mock primary openclaw no unknown 0 no",
			"sender":         "ok - - delivered: mock primary openclaw unknown 254 1 yes",
			"sender-none":    "ok - - none: mock primary openclaw unknown 254 1 no",
			"noroute":        "ok - delivery failed: mock primary openclaw unknown 127 0 no",
			"timeout":        "timeout - - none: mock primary openclaw unknown unknown 0 no",
			"command":        "ok - - delivered: unknown unknown unknown unknown unknown unknown yes",
			"command-quiet":  "ok - - none: unknown unknown unknown unknown unknown unknown no",
			"command-fail":   "failed tool_failed tool none: unknown unknown unknown unknown unknown unknown no",
			"heartbeat-main": "ok - - none: unknown unknown unknown unknown unknown unknown no",
		},
		"2026.5.7": {
			"working":   "ok - - delivered: mock primary pi no 254 1 yes",
			"talker":    "zero_work no_tool_calls - delivered: mock primary pi no 127 0 yes",
			"silent":    "hold - - none: mock primary pi no 127 0 no",
			"heartbeat": "hold - - none: mock primary pi no 127 0 no",
			"broken":    "failed tool_failed tool none: mock primary pi no 254 1 no",
			"nomatch":   "hold - - none: mock primary pi no 254 1 no",
			"empty":     "failed empty_result runtime none: mock primary pi no 254 0 no",
			"refused":   "ok - delivery pending: mock primary pi no 127 0 no",
			"fallback":  "ok - - delivered: mock backup pi yes 127 0 yes",
			"login":     "failed auth auth none: unknown unknown unknown unknown unknown unknown no",
			"sender":    "ok - - delivered: mock primary pi no 254 1 yes",
		},
	} {
		t.Run(version, func(t *testing.T) {
			ctx := t.Context()
			client, w := connect(t, replay(t, version, ""))
			st, err := store.OpenMemory(ctx)
			must(t, err)
			defer st.Close()
			cfg, err := config.Parse("config.toml", []byte("[[automation]]\nname = 'talker'\nmin_tool_calls = 1"))
			must(t, err)
			tracker := incident.NewTracker(notify.Routes{}, incident.Wording{})
			must(t, automation.NewFollower(st, recordedAt).Poll(ctx, client, cfg, tracker, recordedAt.Add(10*time.Minute)))

			runs, err := st.Runs(ctx, store.RunFilter{})
			must(t, err)
			got := map[string]string{}
			for _, run := range runs {
				cause, boundary := cmp.Or(run.Cause, "-"), cmp.Or(run.Attribution.Boundary, "-")
				got[run.Job] = fmt.Sprintf("%s %s %s %s:", run.Verdict, cause, boundary, run.Delivery)
				for _, field := range run.Attribution.Fields() {
					if !slices.Contains([]string{"runner", "auth mode", "conversation"}, field[0]) {
						got[run.Job] += " " + field[1]
					}
				}
			}
			equal(t, "runs", got, want)

			waiting, err := st.NextMessages(ctx)
			must(t, err)
			reply := strings.Repeat("All quiet. ", 200) + "The end."
			if len(waiting) != 1 || waiting[0].Chat.Place() != "telegram:500" || waiting[0].Text != reply {
				t.Errorf("want only the refused reply, whole, for its own chat; got %+v", waiting)
			}
			odd, err := st.LatestIncident(ctx, incident.AutomationUnreadable.Code, "gateway cron", "")
			equal(t, "what could not be read, and turns asked for", []any{odd.Detail, err, len(w.asked("agent"))}, []any{"", nil, 0})
		})
	}
}

func TestRecordedSmokeOfBothReleases(t *testing.T) {
	for version, before := range map[string]string{"2026.9.6": "ok ok ok unknown", "2026.5.7": "ok unknown ok ok"} {
		for turn, want := range map[string]string{
			"ok":       "ok: mock/primary",
			"fallback": "failed:model mock/backup",
			"empty":    "failed:runtime",
			"login":    "failed:auth unknown",
		} {
			client, w := connect(t, replay(t, version, turn))
			result := automation.Smoke(t.Context(), automation.SmokeTest{
				Dial:    func(context.Context) (automation.SmokeGateway, error) { return client, nil },
				Timeout: time.Minute, Progress: func(record.Layer) {},
			})
			var states []string
			for _, layer := range result.Layers {
				states = append(states, string(layer.State))
			}
			got := fmt.Sprintf("%s:%s %s", strings.Join(states, " "), result.Attribution.Boundary, result.Attribution.AnsweredBy())
			if !strings.HasPrefix(got, before+" "+want) {
				t.Errorf("%s, %s: got %q, want %q", version, turn, got, before+" "+want)
			}
			equal(t, "turns asked for", len(w.asked("agent")), 1)
			equal(t, "the conversation that is deleted", w.asked("sessions.delete")[0].Key, w.asked("agent")[0].SessionKey)
		}
	}
}
