package restart

import (
	"context"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

// reviewTimeout bounds a look at the agent, which a restart must not wait long for.
const reviewTimeout = 5 * time.Second

// firstLook is the setup that was in place when a process of the gateway was first seen. Files may have changed under it since.
type firstLook struct {
	process record.Process
	setup   record.Setup
}

// MarkGoodIfRunning keeps the config, if the serving gateway in s is running those very files, and reports whether it is.
// Being healthy is not enough, because it stays so while it ignores a bad edit. proven says that it has run on them for long.
// It also records how the agent does on them, which decides whether they are good or only a second choice. It calls no model.
func (m *Manager) MarkGoodIfRunning(ctx context.Context, g Gateway, s record.Observation, proven bool) bool {
	set, err := configs.Read(g)
	if err != nil {
		return false
	}
	booted := m.bootedOn(ctx, g, s, set)
	running, certain := booted, booted
	if !booted {
		running, certain = m.appliedLive(ctx, g, set)
	}
	if !running || configs.Hash(g) != set.Hash {
		return false
	}
	seen := configs.Sighting{Booted: booted, Process: s.Listener, Proven: proven}
	m.opts.LogError("keep the good config", m.history.Keep(ctx, set, seen))
	setup := g.Setup(set)
	if m.firstSetup(s.Listener, setup).Program == setup.Program && certain && g.StartedWithProgram(s, set) { // what runs is valid
		m.opts.LogError("remember a validation", m.history.MarkValid(ctx, setup))
	}
	if agent, err := m.readAgent(ctx, g, set, booted); err == nil && configs.Hash(g) == set.Hash {
		m.review(ctx, g, set, agent, false)
	}
	return true
}

// bootedOn reports whether the gateway in s came up on the set. A file that has been removed
// since leaves no time behind, and shows only in that the same process came up on another set.
func (m *Manager) bootedOn(ctx context.Context, g Gateway, s record.Observation, set configs.Set) bool {
	last := m.history.LastBooted(ctx)
	return g.BootedOn(s, set) && (last.Hash == set.Hash || last.BootedBy.PID == 0 || last.BootedBy != s.Listener)
}

// appliedLive asks whether the gateway runs a config that has changed since its start. In doubt it does not.
// The answer is not certain if it also fits the config before, as when only a secret has changed, which the gateway does not show.
func (m *Manager) appliedLive(ctx context.Context, g Gateway, set configs.Set) (applied, certain bool) {
	before, err := m.history.Load(g, m.history.Latest(ctx))
	if err == nil && !before.SameDotenv(set) {
		return false, false
	}
	_ = withConn(ctx, g, func(ctx context.Context, conn Conn) (err error) {
		// This comes first, since it shows that the gateway had noticed the edit when it gave the next answer.
		if before.Hash != "" && before.Hash != set.Hash {
			fits, err := conn.ConfigApplied(ctx, before)
			certain = err == nil && !fits
		}
		applied, err = conn.ConfigApplied(ctx, set)
		return err
	})
	return applied, certain
}

// firstSetup returns the setup of the first call for this process.
func (m *Manager) firstSetup(process record.Process, setup record.Setup) record.Setup {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.firstLook.process != process || m.firstLook.setup == (record.Setup{}) {
		m.firstLook = firstLook{process, setup}
	}
	return m.firstLook.setup
}

// readAgent asks a gateway that runs set what it has to tell of its agent on that config.
func (m *Manager) readAgent(ctx context.Context, g Gateway, set configs.Set, booted bool) (agent agentState, _ error) {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	entry, _ := m.history.Entry(ctx, set.Hash)
	err := withConn(ctx, g, func(ctx context.Context, conn Conn) error {
		since := entry.Since
		if booted {
			since = conn.ProcessStarted()
		}
		agent.turn, _ = conn.LatestTurn(ctx, since) // unknown shows nothing
		return agent.read(ctx, conn)
	})
	return agent, err
}

// review records how the agent does on set, which is on the list. tested is as in configs.Review.
func (m *Manager) review(ctx context.Context, g Gateway, set configs.Set, agent agentState, tested bool) {
	if !agent.known {
		return
	}
	settings := g.Setup(set).Settings
	r := configs.Review{Seen: agent.seen(), TurnSucceeded: agent.turn.Succeeded, Settings: settings, Tested: tested}
	m.opts.LogError("keep the good config", m.history.Review(ctx, set.Hash, r))

	// A token in a variable or a file can change under a running gateway, which is then still connected with the old one.
	entry, _ := m.history.Entry(ctx, set.Hash)
	m.mu.Lock()
	inUse := slices.Contains([]string{entry.Settings, m.firstLook.setup.Settings}, settings)
	m.mu.Unlock()
	if telegram, _ := r.Seen.Channel("telegram"); telegram.Connected && inUse {
		m.opts.LogError("keep the gateway's bot", g.KeepBot(set))
	}
}

// RunsGoodConfig reports whether the agent is known to have worked on the config that the gateway was last seen to run.
func (m *Manager) RunsGoodConfig(ctx context.Context) bool { return m.history.Latest(ctx).Worked }

func (m *Manager) predecessors(ctx context.Context, g Gateway, hash string) []configs.Set {
	if g.ConfigFile() == "" {
		return nil
	}
	sets, err := m.history.Predecessors(ctx, g, hash)
	m.opts.LogError("read a good config", err)
	return sets
}

// readBefore says what the restart changes, and what worked without that. It goes by the record of the last good
// config, which the checkpoint has brought up to date: the old gateway may be down, or already run a bad edit.
func (w *worker) readBefore(ctx context.Context) *record.Before {
	set, found := w.firstConfig()
	latest := w.history.Latest(ctx)
	before := &record.Before{Seen: latest.Seen}
	if !found {
		return before
	}
	if own, listed := w.history.Entry(ctx, set.Hash); listed {
		before.Seen = own.Seen
	}
	before.Changed = w.history.NeedsTest(ctx, set.Hash, w.gateway.Setup(set).Settings)
	before.TurnRefused = latest.Hash == set.Hash && latest.Seen.TurnRefused
	if good := w.predecessors(ctx, w.gateway, set.Hash); len(good) > 0 && w.Update == nil {
		entry, _ := w.history.Entry(ctx, good[0].Hash) // nothing is known of the gateway's own copy
		before.ConfigHash, before.Seen = good[0].Hash, entry.Seen
		before.ChangedKeys = openclaw.ChangedKeys(good[0], set)
	}
	if w.Old.Version == "" {
		w.Old.Version = latest.Seen.Version
	}
	return before
}
