package gateway

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/probes"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t *testing.T, text string) *config.Config {
	t.Helper()
	cfg, err := config.Parse("config.toml", []byte(text))
	check(t, err)
	return cfg
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func newFinder(t *testing.T, text string) *Finder {
	cfg := new(loop.Observable[*config.Config])
	cfg.Set(parse(t, text))
	return NewFinder(config.Home{Dir: t.TempDir()}, cfg)
}

// generic is the config of a server that answers at url, and is restarted by a command.
func generic(url, more string) string {
	return fmt.Sprintf("[gateway]\nkind = 'generic'\nmanager = 'commands'\nrestart = 'true'\nhealth_url = %q\n%s", url, more)
}

// newUnmanagedFinder sets up an OpenClaw that nobody runs, with this config, and returns the config's path.
func newUnmanagedFinder(t *testing.T, text string) (*Finder, string) {
	dir := t.TempDir()
	t.Setenv("OPENCLAW_STATE_DIR", dir)
	file := write(t, filepath.Join(dir, "openclaw.json"), text)
	f := newFinder(t, "gateway.manager = 'rpc'")
	_, err := f.Find(t.Context())
	check(t, err)
	return f, file
}

func TestFinderFollowsTheConfig(t *testing.T) {
	f := newFinder(t, generic("http://127.0.0.1:1/", ""))
	if g, _ := f.Last(); g != nil {
		t.Fatal("a gateway is known before any search")
	}
	f.Refresh(t.Context())
	if g, err := f.Last(); err != nil || !g.ManagedBy(config.ManagerCommands) {
		t.Fatalf("got %v, %v", g, err)
	}
	if _, err := f.Dial(t.Context()); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("dialling a generic server: %v", err)
	}

	f.config.Set(parse(t, "gateway.kind = 'none'"))
	f.Refresh(t.Context())
	if g, err := f.Last(); g != nil || !errors.Is(err, ErrNoGateway) {
		t.Errorf("with no gateway in the config: %v, %v", g, err)
	}
	if _, err := f.Dial(t.Context()); !errors.Is(err, openclaw.ErrUnavailable) {
		t.Errorf("dialling no gateway: %v", err)
	}
}

func TestAManagerThatFailsDoesNotLoseTheGateway(t *testing.T) {
	f := newFinder(t, generic("http://127.0.0.1:1/", ""))
	first, err := f.Find(t.Context())
	check(t, err)
	f.config.Set(&config.Config{Gateway: config.Gateway{Kind: config.KindGeneric, Manager: "broken"}})
	if g, err := f.Find(t.Context()); g != first || err == nil {
		t.Errorf("got %v, %v; want the last gateway and the error", g, err)
	}
	if g, err := f.Last(); g != first || err != nil {
		t.Errorf("the last gateway is now %v, %v", g, err)
	}
}

func TestObserveNamesTheListener(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	g, err := newFinder(t, generic(server.URL, "")).Find(t.Context())
	check(t, err)
	if s := g.Observe(t.Context()); !s.Health.Answer.Serving() || PID(s) != os.Getpid() || g.Obstacle(s) != "" {
		t.Errorf("serving: %+v", s)
	}
	server.Close()
	if s := g.Observe(t.Context()); s.Health.Answer != record.AnswerClosed || PID(s) != 0 {
		t.Errorf("closed: %+v", s)
	}
}

func TestObstaclesToARestart(t *testing.T) {
	f, _ := newUnmanagedFinder(t, `{gateway: {port: 1}}`)
	g, _ := f.Last()
	for want, s := range map[string]record.Observation{
		"":                               {Service: record.Service{PID: 7}},
		"no gateway is running":          {},
		"port 1 is held by nc (pid 7), ": {ForeignListener: "nc (pid 7)"},
	} {
		if got := g.Obstacle(s); !strings.HasPrefix(got, want) || (got == "") != (want == "") {
			t.Errorf("%+v: got %q, want %q", s, got, want)
		}
	}
}

func TestTheOwnersValidatorGetsThePathAsText(t *testing.T) {
	file := write(t, filepath.Join(t.TempDir(), "a $(exit 1) 'b"), "good")
	for _, command := range []string{
		`"grep -q good {config}"`, `"grep -q good '{config}'"`, `'grep -q good "{config}"'`, `["grep", "-q", "good", "{config}"]`,
	} {
		keys := fmt.Sprintf("validate = %s\nconfig_file = %q", command, file)
		g, err := newFinder(t, generic("http://127.0.0.1:1/", keys)).Find(t.Context())
		check(t, err)
		if objections, err := g.Validate(t.Context(), configs.WithMain(g, []byte("good"))); objections != nil || err != nil {
			t.Errorf("%s on a good file: %v, %v", command, objections, err)
		}
		objections, err := g.Validate(t.Context(), configs.WithMain(g, []byte("bad")))
		if err != nil || len(objections) != 1 || objections[0].Message != "exit status 1: it printed nothing" {
			t.Errorf("%s on a bad file: %v, %v", command, objections, err)
		}
	}
}

func TestAGenericServerMayHaveNoValidator(t *testing.T) {
	g, err := newFinder(t, generic("http://127.0.0.1:1/", "")).Find(t.Context())
	check(t, err)
	if _, err := g.Validate(t.Context(), configs.Set{}); !errors.Is(err, errors.ErrUnsupported) || g.HasOwnValidator() {
		t.Errorf("got %v", err)
	}
}

func TestTheBotThatLastConnectedIsTriedFirst(t *testing.T) {
	const text = `{gateway: {port: 1}, commands: {ownerAllowFrom: ["telegram:4242"]}, channels: {telegram: {botToken: %q}}}`
	f, file := newUnmanagedFinder(t, fmt.Sprintf(text, "1:live"))
	older := write(t, filepath.Join(f.home.ConfigsDir(), "good-a.json"), fmt.Sprintf(text, "1:older"))
	check(t, os.Chtimes(older, time.Time{}, time.Now().Add(-time.Hour)))
	write(t, filepath.Join(f.home.ConfigsDir(), "good-b.json"), fmt.Sprintf(text, "1:newer"))
	wantTokens := func(when, want string) {
		t.Helper()
		var got []string
		for _, bot := range f.Chats(f.config.Get()).OwnerBots() {
			got = append(got, bot.Token.Reveal()+">"+bot.ChatID)
		}
		if strings.ReplaceAll(strings.Join(got, " "), ">4242", "") != want {
			t.Errorf("%s: the bots are %q, want %q", when, got, want)
		}
	}
	wantTokens("none has been seen to connect", "1:live 1:newer 1:older")
	write(t, file, "{broken")
	wantTokens("the edit is broken", "1:newer 1:older")

	g, _ := f.Last()
	byVariable, dotenv := fmt.Sprintf(text, "${BOT}"), filepath.Join(filepath.Dir(file), ".env")
	write(t, file, byVariable)
	write(t, dotenv, "BOT=1:worked")
	check(t, g.KeepBot(configs.WithMain(g, []byte(byVariable))))
	write(t, dotenv, "BOT=1:other")
	wantTokens("the variable has changed", "1:worked 1:other 1:newer 1:older")
	check(t, g.KeepBot(configs.WithMain(g, []byte(byVariable))))
	wantTokens("the new token has connected", "1:other 1:newer 1:older 1:worked")
	if info, err := os.Stat(g.botsFile()); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the tokens are not private: %v, %v", info, err)
	}
}

func TestARehearsalNeedsMemoryUnderEveryLimit(t *testing.T) {
	machine := probes.MemoryLimit{Bytes: 16 << 30, Free: 8 << 30}
	if got := shortOfMemory([]probes.MemoryLimit{machine}); got != "" {
		t.Errorf("with plenty: %s", got)
	}
	cgroup := probes.MemoryLimit{Cgroup: "/a", Bytes: 1 << 30, Free: 300 << 20}
	if got := shortOfMemory([]probes.MemoryLimit{machine, cgroup}); !strings.Contains(got, "300 MiB") {
		t.Errorf("in a small cgroup: %q", got)
	}
}
