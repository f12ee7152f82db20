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

// MarkGoodIfRunning keeps the config file, if the serving gateway in s is running those very bytes, and reports whether it is.
// Being healthy is not enough, because it stays so while it ignores a bad edit. proven says that it has run on them for long.
// It also records how the agent does on them, which decides whether they are good or only a second choice. It calls no model.
func (m *Manager) MarkGoodIfRunning(ctx context.Context, g Gateway, s record.Observation, proven bool) bool {
	file, err := configs.Read(g.ConfigFile())
	if err != nil {
		return false
	}
	booted := g.BootedOnFile(s)
	running, certain := booted, booted
	if !booted {
		running, certain = m.appliedLive(ctx, g, file)
	}
	if !running || configs.Hash(g.ConfigFile()) != file.Hash {
		return false
	}
	m.opts.LogError("keep the good config", m.history.Keep(ctx, file, booted, proven))
	setup := g.Setup(file.Data)
	// What runs is valid. But an included file may have changed unseen.
	if m.firstSetup(s.Listener, setup).Program == setup.Program && certain && !setup.Includes && g.StartedWithProgram(s, file.Data) {
		m.opts.LogError("remember a validation", m.history.MarkValid(ctx, setup))
	}
	if agent, err := m.readAgent(ctx, g, file, booted); err == nil && configs.Hash(g.ConfigFile()) == file.Hash {
		m.review(ctx, g, file, agent, false)
	}
	return true
}

// appliedLive asks whether the gateway runs a file that has changed since its start. In doubt it does not.
// The answer is not certain if it also fits the config before, as when only a secret has changed, which the gateway does not show.
func (m *Manager) appliedLive(ctx context.Context, g Gateway, file configs.File) (applied, certain bool) {
	_ = withConn(ctx, g, func(ctx context.Context, conn Conn) (err error) {
		// This comes first, since it shows that the gateway had noticed the edit when it gave the next answer.
		if before, kept := m.history.LatestFile(ctx); kept && before.Hash != file.Hash {
			fits, err := conn.ConfigApplied(ctx, before.Data)
			certain = err == nil && !fits
		}
		applied, err = conn.ConfigApplied(ctx, file.Data)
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

// readAgent asks a gateway that runs file what it has to tell of its agent on that config.
func (m *Manager) readAgent(ctx context.Context, g Gateway, file configs.File, booted bool) (agent agentState, _ error) {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	entry, _ := m.history.Entry(ctx, file.Hash)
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

// review records how the agent does on file, which is on the list. tested is as in configs.Review.
func (m *Manager) review(ctx context.Context, g Gateway, file configs.File, agent agentState, tested bool) {
	if !agent.known {
		return
	}
	settings := g.Setup(file.Data).Settings
	r := configs.Review{Seen: agent.seen(), TurnSucceeded: agent.turn.Succeeded, Settings: settings, Tested: tested}
	m.opts.LogError("keep the good config", m.history.Review(ctx, file.Hash, r))

	// A token in a variable or a file can change under a running gateway, which is then still connected with the old one.
	entry, _ := m.history.Entry(ctx, file.Hash)
	m.mu.Lock()
	inUse := slices.Contains([]string{entry.Settings, m.firstLook.setup.Settings}, settings)
	m.mu.Unlock()
	if telegram, _ := r.Seen.Channel("telegram"); telegram.Connected && inUse {
		m.opts.LogError("keep the gateway's bot", g.KeepBot(file.Data))
	}
}

// RunsGoodConfig reports whether the agent is known to have worked on the config that the gateway was last seen to run.
func (m *Manager) RunsGoodConfig(ctx context.Context) bool { return m.history.Latest(ctx).Worked }

// ChangedSinceGood returns the keys in which the config file differs from the newest one
// on which the agent worked, or else from the last that booted. It is nil if none differ.
func (m *Manager) ChangedSinceGood(ctx context.Context, g Gateway) []string {
	file, err := configs.Read(g.ConfigFile())
	if entry, _ := m.history.Entry(ctx, file.Hash); err != nil || entry.Worked {
		return nil
	}
	good := m.predecessors(ctx, g, file.Hash)
	if len(good) == 0 {
		return nil
	}
	if keys := openclaw.ChangedKeys(good[0].Data, file.Data); len(keys) > 0 {
		return keys
	}
	return nil
}

func (m *Manager) predecessors(ctx context.Context, g Gateway, hash string) []configs.File {
	if g.ConfigFile() == "" {
		return nil
	}
	files, err := m.history.Predecessors(ctx, hash, g.OwnGoodFile())
	m.opts.LogError("read a good config", err)
	return files
}

// readBefore says what the restart changes, and what worked without that. It goes by the record of the last good
// config, which the checkpoint has brought up to date: the old gateway may be down, or already run a bad edit.
func (w *worker) readBefore(ctx context.Context) *record.Before {
	file, found := w.firstConfig()
	latest := w.history.Latest(ctx)
	before := &record.Before{Seen: latest.Seen}
	if !found {
		return before
	}
	if own, listed := w.history.Entry(ctx, file.Hash); listed {
		before.Seen = own.Seen
	}
	before.Changed = w.history.NeedsTest(ctx, file.Hash, w.gateway.Setup(file.Data).Settings)
	before.TurnRefused = latest.Hash == file.Hash && latest.Seen.TurnRefused
	if good := w.predecessors(ctx, w.gateway, file.Hash); len(good) > 0 {
		entry, _ := w.history.Entry(ctx, good[0].Hash) // nothing is known of the gateway's own copy
		before.ConfigHash, before.Seen = good[0].Hash, entry.Seen
		before.ChangedKeys = openclaw.ChangedKeys(good[0].Data, file.Data)
	}
	if w.Old.Version == "" {
		w.Old.Version = latest.Seen.Version
	}
	return before
}
