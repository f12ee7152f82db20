package configs

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// maxGood is how many good configs are kept.
const maxGood = 10

// Keep makes file the newest config on the list, which has all that a gateway was seen to run. booted says that a gateway
// came up on it, rather than applying it live, and proven that one has run on it for long.
func (h *History) Keep(ctx context.Context, file File, booted, proven bool) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	good := h.listLocked(ctx)
	entry, previous := record.GoodConfig{Hash: file.Hash, Untested: len(good) > 0}, lastBooted(good)
	n := indexOf(good, file.Hash)
	if n >= 0 {
		entry = good[n]
		good = slices.Delete(good, n, n+1)
	}
	if n != 0 || entry.Since.IsZero() {
		entry.Since = time.Now()
	}
	entry.Mode, entry.Proven = uint32(file.Mode), entry.Proven || proven
	if booted && previous.Hash != file.Hash {
		entry.BootedAt = time.Now()
		if !entry.BootedAt.After(previous.BootedAt) { // the clock was set back
			entry.BootedAt = previous.BootedAt.Add(time.Millisecond)
		}
	}
	if path := h.goodPath(file.Hash); Hash(path) != file.Hash {
		if err := WritePrivate(path, file.Data); err != nil {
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

// Entry returns what is known of the config with this hash, and whether it is on the list.
func (h *History) Entry(ctx context.Context, hash string) (record.GoodConfig, bool) {
	good := h.list(ctx)
	if n := indexOf(good, hash); n >= 0 {
		return good[n], true
	}
	return record.GoodConfig{}, false
}

// Fallbacks returns the configs to try in place of the one with the hash failed, on which the gateway does not stay up: the newest
// that worked, or else the newest, and then the last one booted on. It returns none if the failed config has shown that it starts,
// so that the fault lies elsewhere. dying says that the gateway comes up and then dies, so that having booted does not clear it.
// ownCopy is where the gateway keeps the last config that it accepted. The error is for the copies that had to be left out.
func (h *History) Fallbacks(ctx context.Context, failed string, dying bool, ownCopy string) ([]File, error) {
	good := h.list(ctx)
	if n := indexOf(good, failed); n >= 0 && (dying && good[n].Proven || !dying && lastBooted(good).Hash == failed) {
		return nil, nil
	}
	if dying {
		ownCopy = ""
	}
	good = without(good, failed)
	first := newest(good, worked)
	if first.Hash == "" {
		first = newest(good, func(g record.GoodConfig) bool { return !g.Untested || !refusedOn(g) })
	}
	return h.read(failed, ownCopy, first, lastBooted(good))
}

// Predecessors returns the configs to go back to if the agent is refused on the one with this hash, best first.
// It returns none if the gateway last booted on that one and no other is better. ownCopy and the error are as for Fallbacks.
func (h *History) Predecessors(ctx context.Context, hash, ownCopy string) ([]File, error) {
	good := h.list(ctx)
	if best := firstChoice(good); best.Hash == hash && !best.Untested && lastBooted(good).Hash == hash {
		return nil, nil
	}
	good = without(good, hash)
	return h.read(hash, ownCopy, firstChoice(good), lastBooted(good))
}

// read returns the copies of these configs, each once. An entry may be zero.
func (h *History) read(failed, ownCopy string, entries ...record.GoodConfig) (files []File, damaged error) {
	for _, g := range slices.CompactFunc(entries, func(a, b record.GoodConfig) bool { return a.Hash == b.Hash }) {
		if g.Hash == "" {
			continue
		}
		file, err := Read(h.goodPath(g.Hash))
		switch {
		case err != nil:
			damaged = errors.Join(damaged, err)
		case file.Hash != g.Hash:
			damaged = errors.Join(damaged, errors.New("the kept copy of a good config has been changed"))
		default:
			file.Mode = fs.FileMode(g.Mode)
			files = append(files, file)
		}
	}
	// Before clawsup has seen any other config running, the gateway's own copy is all there is.
	if own, err := Read(ownCopy); len(files) == 0 && err == nil && own.Hash != failed {
		files = append(files, own)
	}
	return files, damaged
}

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
			os.Remove(h.goodPath(g.Hash))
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
