package ops

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newClient returns a client of a new home with no gateway, and the warnings that it has given.
func newClient(t *testing.T, more string) (Client, *[]string) {
	warnings := new([]string)
	c := Client{Home: config.Home{Dir: t.TempDir()}}
	c.Warnf = func(format string, args ...any) { *warnings = append(*warnings, fmt.Sprintf(format, args...)) }
	writeConfig(t, c, "gateway.kind = 'none'\n"+more)
	return c, warnings
}

func writeConfig(t *testing.T, c Client, text string) {
	check(t, os.WriteFile(c.Home.ConfigFile(), []byte(text), 0o600))
}

func openStore(t *testing.T, c Client) *store.Store {
	st, err := c.OpenStore(t.Context())
	check(t, err)
	t.Cleanup(func() { st.Close() })
	return st
}

func newLocal(t *testing.T, c Client) *Local {
	cfg, err := c.Config()
	check(t, err)
	return c.local(t.Context(), cfg, openStore(t, c))
}

// serve answers one route on the home's socket, as a daemon would.
func serve[In, Out any](t *testing.T, c Client, route control.Route[In, Out], answer func(In) (Out, error)) {
	server, err := control.Listen(c.Home.Socket())
	check(t, err)
	control.Handle(server, route, func(_ context.Context, _ control.Caller, in In) (Out, error) { return answer(in) })
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	serving.Go(func() { _ = server.Serve(t.Context()) })
}

func TestStatusComesFromTheDaemonIfThereIsOne(t *testing.T) {
	c, _ := newClient(t, "[[job]]\nname = 'brief'\ncommand = 'true'")
	check(t, c.SetPause(t.Context(), &record.Pause{Since: time.Now()}))
	status, err := c.Status(t.Context())
	if err != nil || status.Daemon.Running || status.Pause == nil || len(status.Jobs) != 1 ||
		status.Incidents == nil || status.Warnings != nil {
		t.Errorf("with no daemon: %+v, %v", status, err)
	}
	serve(t, c, control.Status, func(control.None) (record.Status, error) { return record.Status{Host: "daemon"}, nil })
	if status, err := c.Status(t.Context()); err != nil || status.Host != "daemon" {
		t.Errorf("with a daemon: %+v, %v", status, err)
	}
}

func TestANewPauseShowsBeforeTheWatchHasSeenIt(t *testing.T) {
	c, _ := newClient(t, "")
	l, live := newLocal(t, c), Live{Gateway: record.GatewayStatus{Kind: "openclaw", State: record.GatewayHealthy}}
	for pause, want := range map[*record.Pause]record.GatewayState{
		nil:                 record.GatewayHealthy,
		{Since: time.Now()}: record.GatewayPaused,
		{Since: time.Now().Add(-time.Hour), Until: time.Now().Add(-time.Minute)}: record.GatewayHealthy,
	} {
		check(t, c.SetPause(t.Context(), pause))
		if got := l.Status(t.Context(), live).Gateway.State; got != want {
			t.Errorf("under %+v the gateway is %s, want %s", pause, got, want)
		}
	}
}

func TestKnownSecretsReachNeitherAnIncidentNorAWarning(t *testing.T) {
	const token = "correct-horse-battery"
	c, _ := newClient(t, "http.token = '"+token+"'")
	l := newLocal(t, c)
	report := incident.Report{Subject: "a", Detail: "saw " + token, Action: "saw " + token, Evidence: "saw " + token}
	l.Incidents.Set(t.Context(), incident.RunFailed, true, report)
	report.Subject = "b"
	l.Incidents.Sync(t.Context(), incident.Snapshot{Owner: "job", Faults: []incident.Fault{{Problem: incident.RunFailed, Report: report}}})
	status := l.Status(t.Context(), Live{Warning: errors.New("saw " + token)})
	if text := fmt.Sprint(status.Incidents, status.Warnings); strings.Contains(text, token) || strings.Count(text, "saw [secret]") != 7 {
		t.Errorf("got %s", text)
	}
}

func TestIncidentsIncludeThoseThatOnlyTheDaemonHolds(t *testing.T) {
	c, warnings := newClient(t, "")
	newLocal(t, c).Incidents.Set(t.Context(), incident.RunFailed, true, incident.Report{Subject: "stored"})
	stored, err := c.Incidents(t.Context(), false)
	if err != nil || len(stored) != 1 || len(*warnings) != 1 {
		t.Fatalf("with no daemon: %+v, %v, %v", stored, *warnings, err)
	}
	serve(t, c, control.Incidents, func(control.None) ([]record.Incident, error) {
		return []record.Incident{stored[0], {ID: "x", Subject: "in memory"}}, nil
	})
	all, err := c.Incidents(t.Context(), true)
	if err != nil || len(*warnings) != 1 || len(all) != 2 || all[0].Subject != "in memory" || all[1].Subject != "stored" {
		t.Errorf("with a daemon: %+v, %v, %v", all, *warnings, err)
	}
}

func TestRetryNamesTheDestinationThatIsStillStuck(t *testing.T) {
	var working atomic.Bool
	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !working.Load() {
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer webhook.Close()
	c, _ := newClient(t, fmt.Sprintf("[[notify]]\nname = 'ops'\nkind = 'webhook'\nurl = %q", webhook.URL))
	newLocal(t, c).Incidents.Set(t.Context(), incident.RunFailed, true, incident.Report{Subject: "brief"})
	backlog, err := c.RetryOutbox(t.Context())
	if err != nil || len(backlog.Stuck) != 1 || !strings.Contains(backlog.Stuck[0].Answer, "404") {
		t.Errorf("while it refuses: %+v, %v", backlog, err)
	}
	working.Store(true)
	if backlog, err := c.RetryOutbox(t.Context()); err != nil || len(backlog.Stuck) != 0 || backlog.Pending != 0 {
		t.Errorf("once it works: %+v, %v", backlog, err)
	}
}

func TestABadConfigStopsOnlyARunThatHasNoCommand(t *testing.T) {
	c, warnings := newClient(t, "[[job]]\nname = 'brief'\ncommand = 'true'")
	_, err := c.ConfigForRun("brief", false) // which accepts it
	check(t, err)
	writeConfig(t, c, "not TOML")
	for _, tt := range []struct {
		job              string
		hasCommand, runs bool
	}{{"brief", false, true}, {"other", true, true}, {"other", false, false}} {
		*warnings = nil
		if _, err := c.ConfigForRun(tt.job, tt.hasCommand); (err == nil) != tt.runs || (len(*warnings) > 0) != tt.runs {
			t.Errorf("%+v: %v, with the warnings %q", tt, err, *warnings)
		}
	}
}

func TestInitKeepsAConfigThatWasInForce(t *testing.T) {
	c, _ := newClient(t, "")
	if _, refused := errors.AsType[record.Refusal](c.InitConfig()); !refused {
		t.Fatal("a config was overwritten")
	}
	_, err := c.ConfigForRun("any", true) // which accepts it
	check(t, err)
	writeConfig(t, c, "")
	check(t, c.InitConfig())
	written, _ := os.ReadFile(c.Home.ConfigFile())
	old, _ := os.ReadFile(c.Home.ConfigFile() + ".old")
	if string(written) != config.Starter || !strings.Contains(string(old), "gateway.kind = 'none'") {
		t.Errorf("the config is %.40q, and the old one %q", written, old)
	}
}
