package restart

import (
	"context"
	"slices"

	"github.com/clawsup/clawsup/internal/record"
)

// NoteRunning keeps the config file as a good one, if the serving gateway in s is
// running those very bytes, and reports whether it is. Being healthy is not enough,
// because it stays so while it ignores a bad edit. proven says that it has lived long on them.
func (m *Manager) NoteRunning(ctx context.Context, g Gateway, s record.Sighting, proven bool) bool {
	file, err := readConfig(g.ConfigFile())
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
	if !running || ConfigHash(g) != file.hash {
		return false
	}
	m.o.Fault("keep the good config", m.shelf.approve(ctx, file, booted, proven))
	return true
}

// CanRollBack reports whether a gateway that fails on its present config has another to go back to.
// With dying, it does come up and then dies, so that having booted on this one does not clear it.
func (m *Manager) CanRollBack(ctx context.Context, g Gateway, dying bool) bool {
	return len(m.fallbacks(ctx, g, ConfigHash(g), dying)) > 0
}

// fallbacks returns the configs to try in place of a failed one, best first.
func (m *Manager) fallbacks(ctx context.Context, g Gateway, failed string, dying bool) (files []configFile) {
	if g.ConfigFile() == "" {
		return nil
	}
	good := m.shelf.list(ctx)
	choices, suspect := choose(good, failed, dying)
	for _, choice := range choices {
		file, err := m.shelf.fetch(choice)
		if m.o.Fault("read a good config", err); err == nil {
			files = append(files, file)
		}
	}
	// Before clawsup has seen any other config running, the gateway's own copy is all there is.
	if own, err := readConfig(g.OwnGoodFile()); suspect && !dying && len(files) == 0 && err == nil && own.hash != failed {
		files = append(files, own)
	}
	return files
}

// choose picks the newest good config and then the last one booted on. suspect is false
// when the failed config has shown that it works, so that the fault lies elsewhere.
func choose(good []record.GoodConfig, failed string, dying bool) (choices []record.GoodConfig, suspect bool) {
	if n := indexOf(good, failed); n >= 0 && (dying && good[n].Proven || !dying && lastBooted(good, "").Hash == failed) {
		return nil, false
	}
	if n := slices.IndexFunc(good, func(g record.GoodConfig) bool { return g.Hash != failed }); n >= 0 {
		choices = append(choices, good[n])
	}
	if booted := lastBooted(good, failed); booted.Hash != "" && indexOf(choices, booted.Hash) < 0 {
		choices = append(choices, booted)
	}
	return choices, true
}
