package restart

import (
	"context"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/record"
)

// NoteRunning keeps the config file as a good one, if the serving gateway in s is
// running those very bytes, and reports whether it is. Being healthy is not enough,
// because it stays so while it ignores a bad edit. proven says that it has lived long on them.
func (m *Manager) NoteRunning(ctx context.Context, g Gateway, s record.Sighting, proven bool) bool {
	file, err := configs.Read(g.ConfigFile())
	if err != nil {
		return false
	}
	booted := g.BootedOnFile(s)
	running := booted
	if !booted {
		_ = converse(ctx, g, func(ctx context.Context, conn Conn) (err error) { // in doubt it is not good
			running, err = conn.ConfigApplied(ctx)
			return err
		})
	}
	if !running || ConfigHash(g) != file.Hash {
		return false
	}
	m.o.Fault("keep the good config", m.history.MarkGood(ctx, file, booted, proven))
	return true
}

// CanRollBack reports whether a gateway that fails on its present config has another to go back to.
// With dying, it does come up and then dies, so that having booted on this one does not clear it.
func (m *Manager) CanRollBack(ctx context.Context, g Gateway, dying bool) bool {
	return len(m.fallbacks(ctx, g, ConfigHash(g), dying)) > 0
}

// fallbacks returns the configs to try in place of a failed one, best first.
func (m *Manager) fallbacks(ctx context.Context, g Gateway, failed string, dying bool) []configs.File {
	if g.ConfigFile() == "" {
		return nil
	}
	files, err := m.history.Fallbacks(ctx, failed, dying, g.OwnGoodFile())
	m.o.Fault("read a good config", err)
	return files
}
