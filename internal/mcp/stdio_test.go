package mcp

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
)

// slowBackend has many incidents and no daemon, and takes a while to say so.
type slowBackend struct{ Operations }

func (slowBackend) Secrets(context.Context) []secret.Value { return nil }

func (slowBackend) Status(context.Context) (record.Status, error) { return record.Status{}, nil }

func (slowBackend) Incidents(ctx context.Context, _ bool) ([]record.Incident, error) {
	select {
	case <-time.After(time.Minute):
		return make([]record.Incident, mostRows+7), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func TestServerOutlivesBadLinesAndAnswersBeforeItEnds(t *testing.T) {
	const (
		greeting = "\ufeff" + `{"jsonrpc":"2.0","id":1,"method":"initialize",` +
			`"params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}` +
			"\r\n" + `{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\r\n"
		call = `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"incidents"}}`
	)
	for _, tt := range []struct{ name, line, want string }{
		{"blank", " ", ""},
		{"not JSON", "oops", `"code":-32700`},
		{"cut short", `{"jsonrpc":"2.0","id":`, `"code":-32700`},
		{"not JSON-RPC", `{"a":1}`, `"code":-32600`},
		{"batch", `[]`, `"code":-32600`},
		{"too long", strings.Repeat("x", 2*maxLine), "4 MiB"},
		{"unknown method", `{"jsonrpc":"2.0","id":3,"method":"approve"}`, `"id":3,"error"`},
		{"id in use", call, ""},
		{"cancelled", strings.Replace(call, `"id":2`, `"id":3`, 1) + "\n" +
			`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":3}}`, ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var out strings.Builder
				if err := Serve(t.Context(), slowBackend{}, "1", strings.NewReader(greeting+tt.line+"\n"+call), &out); err != nil {
					t.Fatal(err)
				}
				for _, want := range []string{tt.want, `"id":2,"result"`, `"left_out":7`, "daemon is not running"} {
					if !strings.Contains(out.String(), want) {
						t.Errorf("the answers lack %s:\n%.600s", want, out.String())
					}
				}
				if tt.want == "" && strings.Contains(out.String(), `"id":null`) {
					t.Errorf("a sound line was refused:\n%.600s", out.String())
				}
			})
		})
	}
}
