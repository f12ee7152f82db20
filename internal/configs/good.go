package configs

import (
	"context"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// maxGood is how many good configs are kept.
const maxGood = 10

// Sighting is how a gateway was seen to run a config.
type Sighting struct {
	// Booted means that it came up on the config, rather than applying it live, and Process is then that gateway, if known.
	Booted  bool
	Process record.Process
	// Proven means that it has run on the config for long.
	Proven bool
}

// Keep makes a config the newest on the list, which has all that a gateway was seen to run.
func (h *History) Keep(ctx context.Context, set Set, seen Sighting) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	good := h.listLocked(ctx)
	entry, previous := record.GoodConfig{Hash: set.Hash, Untested: len(good) > 0}, lastBooted(good)
	n := indexOf(good, set.Hash)
	if n >= 0 {
		entry = good[n]
		good = slices.Delete(good, n, n+1)
	}
	if n != 0 || entry.Since.IsZero() {
		entry.Since, entry.Undone = time.Now(), false
	}
	entry.Mode, entry.Proven = uint32(set.Main.Mode), entry.Proven || seen.Proven
	if seen.Booted {
		entry.BootedBy = seen.Process
	}
	if seen.Booted && previous.Hash != set.Hash {
		entry.BootedAt = time.Now()
		if !entry.BootedAt.After(previous.BootedAt) { // the clock was set back
			entry.BootedAt = previous.BootedAt.Add(time.Millisecond)
		}
	}
	if saved, _ := readCopy(h.goodPath(set.Hash)); saved.Hash != set.Hash || len(saved.Others) != len(set.Others) {
		if err := SaveCopy(h.goodPath(set.Hash), set); err != nil {
			return err
		}
	}
	return h.setLocked(ctx, trim(slices.Insert(good, 0, entry), previous.Hash))
}

// trim drops the oldest config of a list that is too long. No number of live edits pushes out those to go back to.
func trim(good []record.GoodConfig, booted string) []record.GoodConfig {
	best := firstChoice(good[1:]).Hash
	for n := len(good) - 1; len(good) > maxGood; n-- {
		if good[n].Hash != booted && good[n].Hash != best {
			good = slices.Delete(good, n, n+1)
		}
	}
	return good
}

// Forget takes the configs with these hashes off the list of good ones.
func (h *History) Forget(ctx context.Context, hashes []string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.setLocked(ctx, slices.DeleteFunc(h.listLocked(ctx), func(g record.GoodConfig) bool { return slices.Contains(hashes, g.Hash) }))
}

// MarkUndone keeps rollbacks from going back to the config with this hash.
func (h *History) MarkUndone(ctx context.Context, hash string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	good := h.listLocked(ctx)
	if n := indexOf(good, hash); n >= 0 {
		good[n].Undone = true
	}
	return h.setLocked(ctx, good)
}

// Entry returns what is known of the config with this hash, and whether it is on the list.
func (h *History) Entry(ctx context.Context, hash string) (record.GoodConfig, bool) {
	good := h.list(ctx)
	if n := indexOf(good, hash); n >= 0 {
		return good[n], true
	}
	return record.GoodConfig{}, false
}

// LastBooted returns the config that a gateway last came up on. It is zero if there is none.
func (h *History) LastBooted(ctx context.Context) record.GoodConfig { return lastBooted(h.list(ctx)) }

func (h *History) goodPath(hash string) string { return filepath.Join(h.dir, "good-"+hash[:16]) }

func (h *History) list(ctx context.Context) []record.GoodConfig {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.listLocked(ctx)
}

func (h *History) listLocked(ctx context.Context) []record.GoodConfig {
	if h.good == nil {
		h.good, _ = h.store.GoodConfigs(ctx) // whoever writes to a failed store reports it
	}
	return slices.Clone(h.good)
}

// setLocked replaces the list, and removes the copies that are no longer on it.
func (h *History) setLocked(ctx context.Context, good []record.GoodConfig) error {
	old := h.good
	if reflect.DeepEqual(good, old) {
		return nil
	}
	h.good = good
	err := h.store.Update(ctx, func(tx *store.Tx) error { return tx.SetGoodConfigs(good) })
	for _, g := range old {
		if indexOf(good, g.Hash) < 0 {
			RemoveCopy(h.goodPath(g.Hash))
		}
	}
	return err
}

func indexOf(good []record.GoodConfig, hash string) int {
	return slices.IndexFunc(good, func(g record.GoodConfig) bool { return g.Hash == hash })
}

func without(good []record.GoodConfig, hash string) []record.GoodConfig {
	return slices.DeleteFunc(good, func(g record.GoodConfig) bool { return g.Hash == hash })
}

// toRollBackTo returns the configs that may take the place of the one with this hash unasked.
func toRollBackTo(good []record.GoodConfig, hash string) []record.GoodConfig {
	return slices.DeleteFunc(without(good, hash), func(g record.GoodConfig) bool { return g.Undone })
}

func worked(g record.GoodConfig) bool { return g.Worked }

// newest returns the first config that matches. It is zero if none does.
func newest(good []record.GoodConfig, matches func(record.GoodConfig) bool) record.GoodConfig {
	if n := slices.IndexFunc(good, matches); n >= 0 {
		return good[n]
	}
	return record.GoodConfig{}
}

// firstChoice returns the config on which the agent is most likely to work: the newest on which it did,
// or else the last that booted, or else the first that was seen.
func firstChoice(good []record.GoodConfig) record.GoodConfig {
	choices := []record.GoodConfig{
		newest(good, worked),
		lastBooted(slices.DeleteFunc(slices.Clone(good), func(g record.GoodConfig) bool { return g.Untested && refusedOn(g) })),
		newest(good, func(g record.GoodConfig) bool { return !g.Untested }),
	}
	return newest(choices, func(g record.GoodConfig) bool { return g.Hash != "" })
}

// lastBooted returns the config that a gateway last came up on. It is zero if there is none.
func lastBooted(good []record.GoodConfig) (last record.GoodConfig) {
	for _, g := range good {
		if g.BootedAt.After(last.BootedAt) {
			last = g
		}
	}
	return last
}

// GoodFiles lists the copies of good configs in dir, newest first. It needs no store, which may have failed.
func GoodFiles(dir string) []string { return copiesOf(dir, "good") }
