package watch

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/gateway"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// newMonitor returns a monitor whose loops do not run, for the given config.toml.
func newMonitor(t *testing.T, text string) *Monitor {
	home, cfg := config.Home{Dir: t.TempDir()}, new(loop.Observable[*config.Config])
	check(t, os.Mkdir(home.RuntimeDir(), 0o700))
	parsed, err := config.Parse("config.toml", []byte(text))
	check(t, err)
	cfg.Set(parsed)
	st, err := store.Open(t.Context(), home.Database())
	check(t, err)
	t.Cleanup(func() { st.Close() })
	tracker := func() incident.Tracker { return incident.NewTracker(notify.NewRoutes(parsed), incident.Wording{}) }
	return NewMonitor(Options{
		Home: home, Store: st, Config: cfg, Gateways: gateway.NewFinder(home, cfg),
		Incidents: incident.NewReporter(st, tracker, strings.Clone, slog.New(slog.DiscardHandler)),
		LogError:  func(_ string, err error) { check(t, err) },
	})
}

// wantPresent compares the subjects that have the problem now, whether or not its delay has passed.
func wantPresent(t *testing.T, m *Monitor, p incident.Problem, want ...string) {
	t.Helper()
	unsettled, err := m.Store.UnsettledIncidents(t.Context())
	check(t, err)
	var got []string
	for _, i := range unsettled {
		if i.Code == p.Code && i.Present() {
			got = append(got, i.Subject)
		}
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("%s is present for %q, want %q", p.Code, got, want)
	}
}

func pause(t *testing.T, m *Monitor) {
	check(t, m.Store.Update(t.Context(), func(tx *store.Tx) error { return tx.SetPause(&record.Pause{Since: time.Now()}) }))
}

func TestEachChannelThatIsDownHasOneIncident(t *testing.T) {
	m := newMonitor(t, "")
	channels := []record.ChannelState{{Name: "telegram"}, {Name: "slack", Connected: true}}
	m.reportChannels(t.Context(), channels, record.Health{Failing: []string{"discord", "telegram"}}, "")
	wantPresent(t, m, incident.ChannelDown, "discord", "telegram")

	m.reportChannels(t.Context(), channels, record.Health{}, "") // discord is no longer configured
	wantPresent(t, m, incident.ChannelDown, "telegram")

	pause(t, m)
	m.reportChannels(t.Context(), channels, record.Health{}, "")
	wantPresent(t, m, incident.ChannelDown)
}

func TestAPauseHoldsBackTheGatewaysThrottlingButNotAJobs(t *testing.T) {
	m := newMonitor(t, "")
	sample := record.Machine{GatewayMemory: 1, Throttled: make([]record.Throttled, 2)}
	sample.Throttled[0].Harmful, sample.Throttled[1].Harmful, sample.Throttled[1].Job = true, true, "brief"
	m.reportResources(t.Context(), sample, sampleTick)
	wantPresent(t, m, incident.Throttled, "brief", "gateway")

	pause(t, m)
	m.reportResources(t.Context(), sample, sampleTick)
	wantPresent(t, m, incident.Throttled, "brief")

	m.reportResources(t.Context(), record.Machine{GatewayMemory: 1}, sampleTick)
	wantPresent(t, m, incident.Throttled)
}

func TestStatusDropsWhatAnEarlierProcessSaid(t *testing.T) {
	m, now := newMonitor(t, ""), time.Now()
	m.selfReport = selfReport{servedAt: now, version: "1.0", overdue: []string{"telegram"}}
	m.assessment.Set(assessment{state: record.GatewayHealthy, servedAt: now})
	m.updateStatus()
	status, changed := m.Status.Watch()
	if status.State != record.GatewayDegraded || status.Detail != "not connected: telegram" || status.Version != "1.0" {
		t.Errorf("got %+v", status)
	}
	m.updateStatus()
	if loop.Ready(changed) {
		t.Error("the status was set again, though it is the same")
	}

	m.assessment.Set(assessment{state: record.GatewayHealthy, servedAt: now.Add(time.Minute)})
	m.updateStatus()
	if status := m.Status.Get(); status.State != record.GatewayHealthy || status.Version != "" {
		t.Errorf("for the next process: %+v", status)
	}
}

func TestStatusWithNoMonitor(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	const generic = "[gateway]\nkind = 'generic'\nhealth_url = %q\n%s"
	for _, tt := range []struct {
		config string
		state  record.GatewayState
		detail string
	}{
		{"gateway.kind = 'none'", "", ""},
		{fmt.Sprintf(generic, server.URL, "restart = 'true'"), record.GatewayHealthy, ""},
		{fmt.Sprintf(generic, "http://127.0.0.1:1/", "restart = 'true'"), record.GatewayDown, "the port is closed"},
		{fmt.Sprintf(generic, "http://127.0.0.1:1/", "run = 'true'"), record.GatewayDown, "it is a child of the daemon"},
	} {
		m := newMonitor(t, tt.config)
		m.Gateways.Refresh(t.Context())
		got, _ := StatusNow(t.Context(), m.Gateways, m.Config.Get(), record.AgentFaults{}, false)
		if got.State != tt.state || got.Detail != tt.detail {
			t.Errorf("%s\ngot %q (%s), want %q (%s)", tt.config, got.State, got.Detail, tt.state, tt.detail)
		}
	}
}
