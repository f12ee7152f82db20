package configs

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// maxGood is how many good configs are kept.
const maxGood = 10

// MarkGood makes file the newest good config. booted says that a gateway came up
// on it, rather than applying it live, and proven that one has run on it for long.
func (h *History) MarkGood(ctx context.Context, file File, booted, proven bool) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	good := h.listLocked(ctx)
	entry, previous := record.GoodConfig{Hash: file.Hash}, lastBooted(good, "")
	if n := indexOf(good, file.Hash); n >= 0 {
		entry = good[n]
		good = slices.Delete(good, n, n+1)
	}
	entry.Mode, entry.Proven = uint32(file.Mode), entry.Proven || proven
	if booted && previous.Hash != file.Hash {
		entry.BootedAt = time.Now()
		if !entry.BootedAt.After(previous.BootedAt) { // the clock was set back
			entry.BootedAt = previous.BootedAt.Add(time.Millisecond)
		}
	}
	if path := h.goodPath(file.Hash); Hash(path) != file.Hash {
		if err := h.write(path, file.Data); err != nil {
			return err
		}
	}
	good = slices.Insert(good, 0, entry)
	if n := maxGood; len(good) > n { // no number of live edits pushes out the one that booted
		if good[n].Hash == previous.Hash {
			n--
		}
		good = slices.Delete(good, n, n+1)
	}
	return h.setLocked(ctx, good)
}

// Forget takes the configs with these hashes off the list of good ones.
func (h *History) Forget(ctx context.Context, hashes []string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.setLocked(ctx, slices.DeleteFunc(h.listLocked(ctx), func(g record.GoodConfig) bool { return slices.Contains(hashes, g.Hash) }))
}

// IsGood reports whether the config with this hash is on the list of good ones.
func (h *History) IsGood(ctx context.Context, hash string) bool {
	return indexOf(h.list(ctx), hash) >= 0
}

// Fallbacks returns the configs to try in place of the one with the hash failed: the newest good one, and then the last one
// booted on. It returns none if the failed config has shown that it works, so that the fault lies elsewhere.
// dying says that the gateway comes up and then dies, so that having booted on the failed config does not clear it.
// ownCopy is where the gateway keeps the last config that it accepted. The error is for the copies that had to be left out.
func (h *History) Fallbacks(ctx context.Context, failed string, dying bool, ownCopy string) (files []File, damaged error) {
	good := h.list(ctx)
	if n := indexOf(good, failed); n >= 0 && (dying && good[n].Proven || !dying && lastBooted(good, "").Hash == failed) {
		return nil, nil
	}
	booted := lastBooted(good, failed)
	for n, g := range slices.DeleteFunc(good, func(g record.GoodConfig) bool { return g.Hash == failed }) {
		if n > 0 && g.Hash != booted.Hash {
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
	if own, err := Read(ownCopy); !dying && len(files) == 0 && err == nil && own.Hash != failed {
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
	if slices.Equal(good, old) {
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

// lastBooted returns the config that a gateway last came up on, leaving one out. It is zero if there is none.
func lastBooted(good []record.GoodConfig, except string) (last record.GoodConfig) {
	for _, g := range good {
		if g.Hash != except && g.BootedAt.After(last.BootedAt) {
			last = g
		}
	}
	return last
}

// GoodFiles lists the copies of good configs in dir, newest first. It needs no store, which may have failed.
func GoodFiles(dir string) []string { return copiesOf(dir, "good") }
