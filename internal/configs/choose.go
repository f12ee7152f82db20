package configs

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/regular"
)

// Fallbacks returns the configs to try in place of the one with the hash failed, on which the gateway does not stay up: the newest
// that worked, or else the newest, and then the last one booted on. It returns none if the failed config has shown that it starts,
// so that the fault lies elsewhere. dying says that the gateway comes up and then dies, so that having booted does not clear it.
// The error is for the copies that had to be left out.
func (h *History) Fallbacks(ctx context.Context, l Layout, failed string, dying bool) ([]Set, error) {
	good := h.list(ctx)
	if n := indexOf(good, failed); n >= 0 && (dying && good[n].Proven || !dying && lastBooted(good).Hash == failed) {
		return nil, nil
	}
	good = toRollBackTo(good, failed)
	first := newest(good, worked)
	if first.Hash == "" {
		first = newest(good, func(g record.GoodConfig) bool { return !g.Untested || !refusedOn(g) })
	}
	sets, err := h.loadOthers(l, failed, first, lastBooted(good))
	if len(sets) == 0 && !dying {
		sets = ownCopy(l, failed)
	}
	return sets, err
}

// Predecessors returns the configs to go back to if the agent is refused on the one with this hash, best first.
// It returns none if the gateway last booted on that one and no other is better. The error is as for Fallbacks.
func (h *History) Predecessors(ctx context.Context, l Layout, hash string) ([]Set, error) {
	good := h.list(ctx)
	if best := firstChoice(good); best.Hash == hash && !best.Untested && lastBooted(good).Hash == hash {
		return nil, nil
	}
	good = toRollBackTo(good, hash)
	sets, err := h.loadOthers(l, hash, firstChoice(good), lastBooted(good))
	if len(sets) == 0 {
		sets = ownCopy(l, hash)
	}
	return sets, err
}

// Kept is a config on the list, with its files.
type Kept struct {
	record.GoodConfig
	Set Set
	// Best marks the one on which the agent is most likely to work, of those from the release that ran last.
	Best bool
}

// Earlier lists the sound copies that differ from the config with this hash, newest first.
func (h *History) Earlier(ctx context.Context, l Layout, hash string) (kept []Kept) {
	var sameRelease []record.GoodConfig
	release := h.Latest(ctx).Seen.Version
	for _, entry := range h.list(ctx) {
		set, err := h.Load(l, entry)
		if err != nil || set.Hash == hash {
			continue
		}
		kept = append(kept, Kept{GoodConfig: entry, Set: set})
		if release == "" || entry.Seen.Version == "" || entry.Seen.Version == release {
			sameRelease = append(sameRelease, entry)
		}
	}
	best := firstChoice(sameRelease)
	if best.Hash == "" {
		best = newest(sameRelease, func(g record.GoodConfig) bool { return !refusedOn(g) })
	}
	for n := range kept {
		kept[n].Best = kept[n].Hash == best.Hash
	}
	return kept
}

// UndoTargets is Earlier, or if that has none, the gateway's own copy.
func (h *History) UndoTargets(ctx context.Context, l Layout, hash string) []Kept {
	if kept := h.Earlier(ctx, l, hash); len(kept) > 0 {
		return kept
	}
	own := ownCopy(l, hash)
	if len(own) == 0 {
		return nil
	}
	entry := record.GoodConfig{Hash: own[0].Hash, Since: regular.StampOf(l.OwnGoodFile()).Modified}
	return []Kept{{GoodConfig: entry, Set: own[0], Best: true}}
}

// Load returns the files of a config on the list.
func (h *History) Load(l Layout, entry record.GoodConfig) (Set, error) {
	if entry.Hash == "" {
		return Set{}, fs.ErrNotExist
	}
	saved, err := readCopy(h.goodPath(entry.Hash))
	if err != nil {
		return Set{}, err
	}
	if saved.Hash != entry.Hash {
		return Set{}, errors.New("the kept copy of a good config has been changed")
	}
	set := fit(l, saved)
	set.Main.Mode = fs.FileMode(entry.Mode)
	return set, nil
}

// loadOthers returns the copies of these configs, each once, but for any that comes to the config with this hash. An entry may be zero.
func (h *History) loadOthers(l Layout, hash string, entries ...record.GoodConfig) (sets []Set, damaged error) {
	for _, entry := range without(entries, "") {
		set, err := h.Load(l, entry)
		damaged = errors.Join(damaged, err)
		if err == nil && set.Hash != hash && !slices.ContainsFunc(sets, func(s Set) bool { return s.Hash == set.Hash }) {
			sets = append(sets, set)
		}
	}
	return sets, damaged
}

// ownCopy returns the gateway's own copy, unless that has this hash. Before clawsup has seen another config run, it is all there is.
func ownCopy(l Layout, hash string) []Set {
	file, err := ReadFile(l.OwnGoodFile())
	if err != nil {
		return nil
	}
	file.Path = l.ConfigFile()
	if own := around(l, file); own.Hash != hash {
		return []Set{own}
	}
	return nil
}
