package chat

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

func TestWordsAreReadAsAPhoneTypesThem(t *testing.T) {
	var got string
	s := Session{
		Acknowledge: func(_ context.Context, target string, length time.Duration) (record.Acknowledged, error) {
			got = fmt.Sprintf("ack %q %v", target, length)
			return record.Acknowledged{}, nil
		},
		Submit: func(_ context.Context, r record.Request) (record.Restart, error) {
			got = fmt.Sprintf("restart %q", r.Task)
			return record.Restart{}, nil
		},
	}
	for typed, want := range map[string]string{
		"ack brief":                         `ack "brief" 0s`,
		" ACK\u00a0Morning brief ":          `ack "Morning brief" 0s`,
		"ack “Morning brief” —for 2h":       `ack "Morning brief" 2h0m0s`,
		"ack brief --for=1d":                `ack "brief" 24h0m0s`,
		"ack brief for 1h 30m":              `ack "brief" 1h30m0s`,
		"ack news for Mum":                  `ack "news for Mum" 0s`,
		"ack k3x7q2ma`":                     `ack "k3x7q2ma" 0s`,
		"restart --task \"free memory\"":    `restart "free memory"`,
		"restart Task list is stuck":        `restart "Task list is stuck"`,
		"restart --apply-config /tmp/x; id": `restart "--apply-config /tmp/x; id"`,
		"ack":                               "",
		"ack brief --for":                   "",
		"ack brief for 2":                   "",
		"ack brief for 0s":                  "",
		"pause 0s":                          "",
		"pause soon":                        "",
		"restartnow":                        "",
	} {
		got = ""
		reply := s.Answer(t.Context(), typed)
		refused := strings.HasPrefix(reply, "Nothing was done") || strings.HasPrefix(reply, "There is no command")
		if got != want || refused != (want == "") {
			t.Errorf("%q did %s, want %s; it answered %q", typed, got, want, reply)
		}
	}
}
