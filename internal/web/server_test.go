package web

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/internal/store"
)

// fixture is a site on a real store, with a status and settings that a test may change.
type fixture struct {
	*Site
	t        *testing.T
	status   record.Status
	settings config.HTTP
	accept   string
	// conn is the server's end of a connection from the test's own account.
	conn net.Conn
}

func newFixture(t *testing.T) *fixture {
	st, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { st.Close() })
	f := &fixture{t: t, status: record.Status{Time: time.Now()}, settings: config.HTTP{Listen: "127.0.0.1:9789"}}
	f.Site = &Site{
		Host:      "Mini.lan",
		Settings:  func() config.HTTP { return f.settings },
		Health:    func() error { return nil },
		Metrics:   func(context.Context) []byte { return []byte("clawsup_store_up 1\n") },
		Status:    func(context.Context) record.Status { return f.status },
		Store:     st,
		AuditsDir: t.TempDir(),
		Secrets:   func() []secret.Value { return []secret.Value{"sesame"} },
	}
	f.conn = accepted(t)
	return f
}

// accepted returns the server's end of a new connection over loopback.
func accepted(t *testing.T) net.Conn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func (f *fixture) update(change func(*store.Tx) error) {
	f.t.Helper()
	if err := f.Store.Update(f.t.Context(), change); err != nil {
		f.t.Fatal(err)
	}
}

// ask answers one request in memory.
func (f *fixture) ask(method, host, path, authorization string) *httptest.ResponseRecorder {
	ctx := context.WithValue(f.t.Context(), http.LocalAddrContextKey, f.conn.LocalAddr())
	request, response := httptest.NewRequestWithContext(ctx, method, path, nil), httptest.NewRecorder()
	request.Host, request.RemoteAddr = host, f.conn.RemoteAddr().String()
	request.Header.Set("Authorization", authorization)
	request.Header.Set("Accept", f.accept)
	f.handler().ServeHTTP(response, request)
	return response
}

func (f *fixture) expect(code int, host, path, authorization string) {
	f.t.Helper()
	if got := f.ask("GET", host, path, authorization); got.Code != code {
		f.t.Errorf("GET %s as %q with %q: got %d, want %d: %.200s", path, host, authorization, got.Code, code, got.Body)
	}
}

// pagePaths has one path for each page.
var pagePaths = []string{
	"/", "/jobs", "/jobs/brief", "/runs/a", "/incidents", "/incidents/i", "/restarts", "/restarts/r",
	"/audits", "/audits/" + auditID, "/audit",
}

func TestThePublicNameIsAnsweredOnlyWithAToken(t *testing.T) {
	f := newFixture(t)
	f.settings.PublicURL = "https://Mini.example.net:8443/clawsup/"
	if got := f.ask("GET", "mini.example.net", "/", ""); got.Code != 403 || !strings.Contains(got.Body.String(), "only with a token") {
		t.Errorf("got %d %s", got.Code, got.Body)
	}
	f.settings.Token = "sesame"
	f.expect(401, "mini.example.net", "/", "")
	f.expect(200, "mini.example.net", "/", "Bearer sesame")
	f.expect(403, "example.net", "/", "Bearer sesame")
}

func TestForeignHostsAreRefused(t *testing.T) {
	f := newFixture(t)
	f.settings.Hosts = []string{"proxy.example.net"}
	for _, path := range []string{"/", "/metrics", "/healthz", "/assets/page.js"} {
		for _, host := range []string{"127.0.0.1:9789", "localhost", "LOCALHOST.:8080", "[::1]:9789", "Proxy.example.net:443"} {
			f.expect(200, host, path, "")
		}
		for _, host := range []string{
			"example.net", "localhost.example.net", "127.0.0.1.example.net:9789", "192.0.2.7:9789", "mini.lan", "",
		} {
			f.expect(403, host, path, "")
		}
	}
}

func TestBeyondLoopbackTheMachinesOwnNamesAreKnown(t *testing.T) {
	f := newFixture(t)
	f.settings = config.HTTP{Listen: ":9789", Token: "sesame"}
	for _, host := range []string{"192.0.2.7:9789", "[2001:db8::7]:9789", "mini", "mini.lan:9789", "mini.local:9789"} {
		f.expect(200, host, "/", "Bearer sesame")
	}
	f.expect(403, "example.net", "/", "Bearer sesame")
	f.expect(403, "", "/", "Bearer sesame")
	f.expect(403, "example.net", "/metrics", "Bearer wrong")
	f.expect(200, "example.net", "/metrics", "Bearer sesame")
}

func TestATokenGuardsAllButHealthz(t *testing.T) {
	f := newFixture(t)
	f.settings.Token = "sesame"
	for _, path := range []string{"/", "/metrics", "/assets/page.css"} {
		for _, right := range []string{
			"Bearer sesame", "bearer sesame",
			"Basic bWU6c2VzYW1l", // me:sesame
			"Basic OnNlc2FtZQ==", // :sesame
		} {
			f.expect(200, "localhost", path, right)
		}
		for _, wrong := range []string{"", "Bearer ", "Bearer sesam", "Bearer sesame2", "sesame", "Basic c2VzYW1lOg==" /* sesame: */} {
			f.expect(401, "localhost", path, wrong)
		}
	}
	for _, path := range pagePaths {
		f.expect(401, "localhost", path, "")
	}
	f.expect(200, "localhost", "/healthz", "")

	f.settings.Token, f.settings.SecretUnreadable = "", true
	f.expect(401, "localhost", "/metrics", "Bearer ")
}

// fromAfar is a connection whose other end is on no socket of this machine.
type fromAfar struct{ net.Conn }

func (fromAfar) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 7), Port: 5000} }

func TestWithNoTokenAnUnknownCallerGetsOnlyWhatIsPublic(t *testing.T) {
	f := newFixture(t)
	f.conn = fromAfar{f.conn}
	for _, listen := range []string{"127.0.0.1:9789", ":9789"} {
		f.settings.Listen = listen
		for _, path := range pagePaths {
			f.expect(403, "localhost", path, "")
		}
		for path, want := range map[string]int{
			"/metrics/../audit": 403, "/assets/../audit": 307, "/assets/..%2Faudit": 404,
			"/metrics": 200, "/healthz": 200, "/assets/page.css": 200,
		} {
			f.expect(want, "localhost", path, "Bearer guess")
		}
	}
}

func TestThePortIsReadOnly(t *testing.T) {
	f := newFixture(t)
	for method, want := range map[string]int{"HEAD": 200, "POST": 405, "PUT": 405, "DELETE": 405} {
		if got := f.ask(method, "localhost", "/", "").Code; got != want {
			t.Errorf("%s: got %d, want %d", method, got, want)
		}
	}
	f.expect(404, "localhost", "/restart", "")
	f.expect(404, "localhost", "/assets/", "")
}

func TestHealthzNamesAStuckLoop(t *testing.T) {
	f := newFixture(t)
	f.Health = func() error { return errors.New("the watch loop is stuck") }
	if got := f.ask("GET", "localhost", "/healthz", ""); got.Code != 503 || !strings.Contains(got.Body.String(), "watch loop") {
		t.Errorf("got %d %s", got.Code, got.Body)
	}
}

func TestSlowAndOversizedRequestsAreCutOff(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for the read timeout")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	f := newFixture(t)
	served := make(chan error, 1)
	go func() { served <- f.Serve(t.Context(), listener) }()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	const start = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
	var clients sync.WaitGroup
	defer clients.Wait()
	for _, tt := range []struct {
		name, request string
		want          int // 0 is no answer, or any error
	}{
		{"silent", "", 0},
		{"unfinished headers", start, 0},
		{"huge headers", start + "Cookie: " + strings.Repeat("x", 2*maxHeaderBytes) + "\r\n\r\n", http.StatusRequestHeaderFieldsTooLarge},
		{"huge body", start + "Content-Length: 1000000000\r\n\r\n", http.StatusRequestEntityTooLarge},
		{"endless body", start + "Transfer-Encoding: chunked\r\n\r\n", http.StatusRequestEntityTooLarge},
		{"large cookies", start + "Connection: close\r\nCookie: " + strings.Repeat("x", 16<<10) + "\r\n\r\n", http.StatusOK},
	} {
		clients.Go(func() {
			got, err := answerBeforeClose(listener.Addr().String(), tt.request)
			if err != nil || got != tt.want && (tt.want != 0 || got < 400) {
				t.Errorf("%s: got %d and %v, want %d", tt.name, got, err, tt.want)
			}
		})
	}
}

// answerBeforeClose sends request and nothing more, and waits for the server to hang up. With no answer the code is 0.
func answerBeforeClose(address, request string) (code int, err error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, _ = io.WriteString(conn, request) // the server need not read it all
	answer := bufio.NewReader(conn)
	_, _ = fmt.Fscanf(answer, "HTTP/1.1 %d", &code)
	if _, err := io.Copy(io.Discard, answer); errors.Is(err, os.ErrDeadlineExceeded) {
		return code, err
	}
	return code, nil
}
