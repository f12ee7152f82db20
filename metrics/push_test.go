package metrics

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/secret"
)

func TestPushAddsTheTargetsLabelsAndTheCredential(t *testing.T) {
	got := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var body []byte
		if unzipped, err := gzip.NewReader(r.Body); err == nil {
			body, _ = io.ReadAll(unzipped)
		}
		got <- fmt.Sprintf("%s %s [%s] %s", r.Method, r.URL, r.Header.Get("Authorization"), body)
	}))
	defer server.Close()
	for authorization, to := range map[string]Receiver{
		"":                   {URL: secret.Value(server.URL + "/in")},
		"Bearer t0ken":       {URL: secret.Value(server.URL + "/in"), Token: "t0ken"},
		"Basic bWU6cEBzcw==": {URL: secret.Value(strings.Replace(server.URL, "//", "//me:p%40ss@", 1) + "/in")},
	} {
		to.Instance = `my "laptop"`
		if err := to.Push(t.Context(), []byte("clawsup_store_up 1\n")); err != nil {
			t.Fatal(err)
		}
		want := "POST /in [" + authorization + `] clawsup_store_up{job="clawsup",instance="my \"laptop\""} 1` + "\n"
		if request := <-got; request != want {
			t.Errorf("got %q, want %q", request, want)
		}
	}
}

func TestPushErrorsGiveTheCauseAndNoSecret(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "who is "+r.Header.Get("Authorization")+" at "+r.URL.RawQuery+strings.Repeat("?", 10_000), http.StatusUnauthorized)
	}))
	withPassword := secret.Value(strings.Replace(server.URL, "//", "//me:hush1@", 1) + "/in?tenant=hush2")
	expect := func(to Receiver, cause string) {
		t.Helper()
		text := fmt.Sprint(to.Push(t.Context(), nil))
		leaks := strings.Contains(text, "hush") || strings.Contains(text, "bWU6aHVzaDE") || strings.Contains(text, "/in")
		if !strings.Contains(text, cause) || leaks || len(text) > 400 {
			t.Errorf("want a short error with %q and no secret, got %q", cause, text)
		}
	}
	expect(Receiver{URL: withPassword}, "401")
	expect(Receiver{URL: secret.Value(server.URL + "/in"), Token: "hush3"}, "401")
	server.Close()
	expect(Receiver{URL: withPassword}, "connection refused")
}
