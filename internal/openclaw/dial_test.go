package openclaw_test

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

func TestDialSortsEachRefusal(t *testing.T) {
	for name, tt := range map[string]struct {
		frame string
		want  error
		says  string
	}{
		"wrong token": {refuse(`{"code":"INVALID_REQUEST","message":"not hunter2","details":{"code":"AUTH_TOKEN_MISMATCH"}}`),
			openclaw.ErrAuth, "Check that gateway.auth in "},
		"no token": {refuse(`{"code":"NOT_PAIRED","details":{"code":"DEVICE_IDENTITY_REQUIRED"}}`), openclaw.ErrAuth,
			"DEVICE_IDENTITY_REQUIRED"},
		"no scopes": {ok(`{"auth":{"scopes":[]}}`), openclaw.ErrAuth, "Connect over loopback"},
		"starting": {refuse(`{"code":"UNAVAILABLE","message":"starting hunter2","retryable":true}`), openclaw.ErrUnavailable,
			"starting [secret]"},
		"new protocol": {refuse(`{"code":"INVALID_REQUEST","message":"protocol mismatch","details":{"code":"PROTOCOL_MISMATCH"}}`),
			openclaw.ErrUnavailable, "protocol mismatch"},
		"a new hello": {ok(`[]`), openclaw.ErrUnavailable, "unknown shape"},
		"hangs up":    {hangUp, openclaw.ErrUnavailable, "connection closed"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := installAt(t, newFakeGateway(t, methods{"connect": always(tt.frame)}).url).Dial(t.Context())
			equal(t, "error", err, tt.want)
			wantErrorWith(t, err, tt.says)
			if errors.Is(err, openclaw.ErrAuth) == errors.Is(err, openclaw.ErrUnavailable) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the error is of both kinds, or has the token: %v", err)
			}
		})
	}
}

func TestDialWithNoGatewayBehindThePort(t *testing.T) {
	closed := httptest.NewServer(nil)
	closed.Close()
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	frozen := newFakeGateway(t, methods{"connect": always()})
	for name, url := range map[string]string{"closed": closed.URL, "another server": other.URL, "frozen": frozen.url} {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		_, err := installAt(t, url).Dial(ctx)
		cancel()
		equal(t, name, err, openclaw.ErrUnavailable)
	}
}

func TestDialTrustsOnlyTheGatewaysOwnCertificate(t *testing.T) {
	w := &fakeGateway{requests: map[string][]params{}}
	server := httptest.NewUnstartedServer(w.handler(nil))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	port := server.Listener.Addr().(*net.TCPAddr).Port
	dial := func(certificate []byte) (*openclaw.Client, error) {
		install, _ := locate(t, files{
			stockFile:                                fmt.Sprintf(`{gateway: {port: %d, tls: {enabled: true}}}`, port),
			".openclaw/gateway/tls/gateway-cert.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		}, openclaw.Hints{})
		return install.Dial(t.Context())
	}
	_, err := dial([]byte("another"))
	wantErrorWith(t, err, "the certificate is not the one in")
	equal(t, "handshakes with a server that has another certificate", len(w.asked("connect")), 0)

	client, err := dial(server.Certificate().Raw)
	must(t, err)
	client.Close()
}

func TestReleasesAreToldApartByWhatTheyOffer(t *testing.T) {
	newer, _ := connect(t, methods{"audit.list": always(), "system.info": always(ok(`{"pid":7}`))})
	older, _ := connect(t, nil)
	for client, want := range map[*openclaw.Client][]any{
		newer: {record.Generation{Process: record.Process{PID: 7}, Boot: "b1", Version: "2026.9.6"}, true, syscall.SIGUSR2},
		older: {record.Generation{Version: "2026.5.7"}, false, syscall.SIGUSR1},
	} {
		generation, err := client.Generation(t.Context())
		must(t, err)
		equal(t, "generation, drain and signal", []any{generation, client.DrainsOnStop(), client.RestartSignal()}, want)
	}
}

func TestEventsArriveAmongAnswers(t *testing.T) {
	client, _ := connect(t, methods{"gateway.restart.request": always(
		event("tick", `{}`), event("cron", `7`), `"type":["new"]`, `not JSON`, ok(`{}`),
		event("shutdown", `{"restartExpectedMs":1500}`), event("shutdown", `{"reason":"gateway stopping"}`), hangUp)})
	must(t, client.RequestRestart(t.Context(), "test"))
	<-client.Done()
	events := client.Events()
	want := []openclaw.Event{openclaw.EventCron, openclaw.EventRestarting, openclaw.EventStopping}
	equal(t, "events", []openclaw.Event{<-events, <-events, <-events}, want)
	equal(t, "a call after the end", client.RequestRestart(t.Context(), "test"), openclaw.ErrUnavailable)
}

func TestEachCallerGetsItsOwnAnswer(t *testing.T) {
	client, _ := connect(t, methods{"sessions.describe": func(p params) []string {
		return []string{event("cron", `{}`), ok(`{"session":{"key":"` + p.Key + `","hasActiveRun":false}}`)}
	}})
	var callers sync.WaitGroup
	for n := range 100 { // more events than are kept for a reader that never comes
		callers.Go(func() {
			conversation, err := client.Conversation(t.Context(), fmt.Sprint(n))
			equal(t, "answer", []any{conversation.Key, err}, []any{fmt.Sprint(n), nil})
		})
	}
	callers.Wait()
}
