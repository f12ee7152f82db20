package probes_test

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/probes"
)

func TestHealthTellsTheAnswersApart(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status, err := strconv.Atoi(r.URL.Path[1:]); err == nil {
			w.WriteHeader(status)
		} else {
			<-r.Context().Done()
		}
	}))
	check := func(path string, timeout time.Duration, want record.Answer) {
		t.Helper()
		got := probes.Health{URL: server.URL + path + "?key=hunter22", Timeout: timeout}.Probe(t.Context())
		if got.Answer != want || strings.Contains(got.Detail, "hunter22") {
			t.Errorf("%s: got %+v, want %s", path, got, want)
		}
	}
	check("/204", time.Minute, record.AnswerReady)
	check("/503", time.Minute, record.AnswerUnready)
	check("/frozen", 50*time.Millisecond, record.AnswerSilent)
	server.Close()
	check("/200", time.Minute, record.AnswerClosed)
}

func TestLocalPort(t *testing.T) {
	for url, want := range map[string]int{
		"http://127.0.0.1:18789/readyz": 18789, "http://localhost/": 80, "http://[::1]:81": 81, "http://example.test:81/": 0,
	} {
		if got := (probes.Health{URL: url}).LocalPort(); got != want {
			t.Errorf("%s: got %d, want %d", url, got, want)
		}
	}
}
