package restart

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// fakeGateway takes a second to drain and a second to boot. The validator
// refuses the config "invalid", and the gateway dies on any that begins with "fatal". fake_agent_test.go has its agent.
type fakeGateway struct {
	Gateway // the rest is never called
	file    string

	mu       sync.Mutex // guards the rest
	run      int
	config   string    // of this run
	goneAt   time.Time // of the run before
	stopped  bool
	obstacle string
	calls    []string // that change something
	agent    fakeAgent
	// trials has the result of each trial to come, after which they pass, and tried has their configs.
	trials  []record.TrialResult
	tried   []string
	updater fakeUpdater
}

func (g *fakeGateway) Name() string                                       { return "systemd" }
func (g *fakeGateway) ConfigFile() string                                 { return g.file }
func (g *fakeGateway) OwnGoodFile() string                                { return "" }
func (g *fakeGateway) OtherConfigFiles([]byte) (_, _ []string)            { return nil, nil }
func (g *fakeGateway) Mask(text string) string                            { return text }
func (g *fakeGateway) Obstacle(record.Observation) string                 { return g.obstacle }
func (g *fakeGateway) LastLines(context.Context, time.Time, int) []string { return []string{"panic"} }
func (g *fakeGateway) Connect(context.Context) (Conn, error)              { return fakeConn{g: g}, nil }
func (g *fakeGateway) Probe(context.Context) record.Health                { return g.observation().Health }
func (g *fakeGateway) State(context.Context) (record.Service, error) {
	return g.observation().Service, nil
}
func (g *fakeGateway) Start(ctx context.Context) error { return g.Restart(ctx, "") }

func (g *fakeGateway) Inspect(context.Context, record.Health) record.Observation {
	return g.observation()
}

func (g *fakeGateway) observation() record.Observation {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch age := time.Since(g.goneAt); {
	case g.stopped:
		return parseObservation(fmt.Sprint(g.run, ":stopped:closed"))
	case age < 0:
		return parseObservation(fmt.Sprint(g.run-1, ":stopping:draining"))
	case age < time.Second:
		return parseObservation(fmt.Sprint(g.run, ":running:closed"))
	case strings.HasPrefix(g.config, "fatal"), g.config == g.agent.dieOn, g.agent.version == "dies":
		return parseObservation(fmt.Sprint(g.run, ":failed:closed"))
	}
	return parseObservation(fmt.Sprint(g.run, ":running:ready"))
}

func (g *fakeGateway) call(name string, change func()) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.calls = append(g.calls, name)
	change()
	return nil
}

func (g *fakeGateway) Stop(context.Context) error { return g.call("stop", func() { g.stopped = true }) }

func (g *fakeGateway) Restart(context.Context, string) error {
	return g.call("restart", func() {
		g.run, g.config, g.goneAt, g.stopped = g.run+1, readText(g.file), time.Now().Add(time.Second), false
		g.agent.version, g.agent.lastTurn, g.agent.live = g.InstalledVersion(), time.Time{}, false
	})
}

func (g *fakeGateway) BootedOn(record.Observation, configs.Set) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.config == readText(g.file) && !g.agent.live
}

func (g *fakeGateway) Validate(_ context.Context, set configs.Set) ([]record.Objection, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.agent.validations++
	if string(set.Main.Data) == "invalid" {
		return []record.Objection{{Key: "key", Message: "unknown"}}, nil
	}
	return nil, nil
}

type fakeConn struct {
	Conn // the rest is never called
	g    *fakeGateway
}

func (c fakeConn) Generation(context.Context) (record.Generation, error) {
	return record.Generation{Version: c.Version()}, nil
}
func (c fakeConn) ConfigApplied(_ context.Context, set configs.Set) (bool, error) {
	if c.g.agent.hidesKey {
		key := regexp.MustCompile(`apiKey: ".*?"`)
		return key.ReplaceAllString(string(set.Main.Data), "") == key.ReplaceAllString(c.g.config, ""), nil
	}
	return c.g.has(string(set.Main.Data)), nil
}
func (fakeConn) DrainsOnStop() bool                 { return true }
func (fakeConn) Busy(context.Context) (bool, error) { return false, nil }
func (fakeConn) MainSession() string                { return "main" }
func (fakeConn) Close()                             {}

func (fakeConn) Conversation(_ context.Context, key string) (record.Conversation, error) {
	return record.Conversation{Key: key}, nil
}

func (c fakeConn) Wake(context.Context, record.Conversation, string, string) error {
	return c.g.call("wake", func() {})
}

func (fakeConn) Turn(context.Context, string, string) (record.Turn, error) {
	return record.Turn{State: record.TurnFinished}, nil
}

func readText(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parseConfig(t *testing.T, text string) *config.Config {
	t.Helper()
	cfg, err := config.Parse("config.toml", []byte(text))
	check(t, err)
	return cfg
}

// fixture is what outlives a daemon: a store, and a gateway that serves on the config "old".
type fixture struct {
	t       *testing.T
	dir     string
	cfg     *config.Config
	store   *store.Store
	gateway *fakeGateway
}

// withFixture runs a subtest on the fake clock.
func withFixture(t *testing.T, name string, test func(*testing.T, *fixture)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, func(t *testing.T) {
			dir := t.TempDir()
			st, err := store.Open(t.Context(), filepath.Join(dir, "clawsup.db"))
			check(t, err)
			defer st.Close()
			f := &fixture{t, dir, parseConfig(t, ""), st, &fakeGateway{file: filepath.Join(dir, "openclaw.json"), config: "old"}}
			f.edit("old")
			test(t, f)
		})
	})
}

func (f *fixture) edit(text string) { check(f.t, os.WriteFile(f.gateway.file, []byte(text), 0o600)) }

func (f *fixture) newManager() *Manager {
	return New(Options{
		Store: f.store, ConfigsDir: filepath.Join(f.dir, "configs"), UpdatesDir: filepath.Join(f.dir, "updates"),
		Config:      func() *config.Config { return f.cfg },
		FindGateway: func(context.Context) (Gateway, error) { return f.gateway, nil },
		Incidents:   func() incident.Tracker { return incident.NewTracker(notify.NewRoutes(f.cfg), incident.Wording{}) },
		NotifyOwner: func(_ context.Context, note record.Note) { f.t.Errorf("the store was bypassed for %q", note.Text) },
		OnProgress:  func() {}, OnGatewayBack: func() {}, LogError: func(string, error) {},
	})
}

// submit asks for the restart "r", which applies candidate unless that is empty.
func (f *fixture) submit(candidate string) {
	var data []byte
	if candidate != "" {
		data = []byte(candidate)
	}
	_, err := f.newManager().Submit(f.t.Context(), record.Request{ID: "r", Task: "a test"}, data, false)
	check(f.t, err)
}

// run runs m until no restart is open, or ctx ends.
func (f *fixture) run(ctx context.Context, m *Manager) {
	ctx, cancel := context.WithTimeout(ctx, 24*time.Hour)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { _ = m.Run(ctx, func() {}) })
	for ctx.Err() == nil {
		changed := f.store.Changed()
		if open, _ := f.store.OpenRestarts(ctx); len(open) == 0 {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// stored returns the latest restart.
func (f *fixture) stored() record.Restart {
	latest, err := f.store.Restarts(f.t.Context(), time.Time{}, 1)
	check(f.t, err)
	return latest[0]
}

// summary gives the end state of the latest restart, its steps with "!" for a failed one, what was done to the gateway, and its config.
func (f *fixture) summary() string {
	r := f.stored()
	var names []string
	for _, s := range r.Steps {
		names = append(names, string(s.Name)+map[bool]string{true: "!"}[s.Failed])
	}
	return fmt.Sprintf("%s: %s; %v; %s", r.State, strings.Join(names, " "), f.gateway.calls, readText(f.gateway.file))
}
