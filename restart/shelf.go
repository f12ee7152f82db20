package restart

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// How many configs of each kind are kept.
const (
	keptGood     = 10
	keptSetAside = 50
)

// shelf keeps copies of the gateway's configs, which hold secrets, in a private folder.
type shelf struct {
	dir   string
	store *store.Store

	mu sync.Mutex // guards good
	// good is the store's list, newest first, so that a rollback does not need the store. It is nil until read.
	good []record.GoodConfig
}

func (s *shelf) stagedPath(id string) string { return filepath.Join(s.dir, "staged-"+id) }
func (s *shelf) goodPath(hash string) string { return filepath.Join(s.dir, "good-"+hash[:16]) }

func (s *shelf) put(path string, data []byte) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	file, err := prepare(path, data, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	return file.commit()
}

// stage keeps the config that a restart is to run, until that restart ends.
func (s *shelf) stage(id string, data []byte) error {
	s.prune("staged-*", keptSetAside, 7*24*time.Hour) // `cancel` leaves its own behind
	return s.put(s.stagedPath(id), data)
}

func (s *shelf) unstage(id string) { os.Remove(s.stagedPath(id)) }

// setAside keeps a config that is about to be replaced, and returns where. kind is "rejected" or "kept".
func (s *shelf) setAside(kind string, file configFile) (string, error) {
	s.prune(kind+"-*", keptSetAside, 0)
	path := filepath.Join(s.dir, kind+"-"+file.hash[:16])
	return path, s.put(path, file.data)
}

// prune removes the matching files that are neither among the newest keep nor younger than age.
func (s *shelf) prune(pattern string, keep int, age time.Duration) {
	names, _ := fs.Glob(os.DirFS(s.dir), pattern) // the pattern is sound
	var files []fs.FileInfo
	for _, name := range names {
		if info, err := os.Stat(filepath.Join(s.dir, name)); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, file := range files[min(keep, len(files)):] {
		if time.Since(file.ModTime()) > age {
			os.Remove(filepath.Join(s.dir, file.Name()))
		}
	}
}

func (s *shelf) list(ctx context.Context) []record.GoodConfig {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.listLocked(ctx)
}

func (s *shelf) listLocked(ctx context.Context) []record.GoodConfig {
	if s.good == nil {
		s.good, _ = s.store.GoodConfigs(ctx) // whoever writes to a failed store reports it
	}
	return slices.Clone(s.good)
}

func (s *shelf) setLocked(ctx context.Context, good []record.GoodConfig) error {
	if slices.Equal(good, s.good) {
		return nil
	}
	dropped := slices.DeleteFunc(slices.Clone(s.good), func(old record.GoodConfig) bool { return indexOf(good, old.Hash) >= 0 })
	s.good = good
	err := s.store.Update(ctx, func(tx *store.Tx) error { return tx.SetGoodConfigs(good) })
	for _, old := range dropped {
		os.Remove(s.goodPath(old.Hash))
	}
	return err
}

// approve makes file the newest good config.
func (s *shelf) approve(ctx context.Context, file configFile, booted, proven bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	good := s.listLocked(ctx)
	entry, lastBooted := record.GoodConfig{Hash: file.hash}, lastBooted(good, "")
	if n := indexOf(good, file.hash); n >= 0 {
		entry = good[n]
		good = slices.Delete(good, n, n+1)
	}
	if entry.Mode, entry.Proven = uint32(file.mode), entry.Proven || proven; booted && lastBooted.Hash != file.hash {
		entry.BootedAt = time.Now()
		if !entry.BootedAt.After(lastBooted.BootedAt) { // the clock was set back
			entry.BootedAt = lastBooted.BootedAt.Add(time.Millisecond)
		}
	}
	if kept, _ := readConfig(s.goodPath(file.hash)); kept.hash != file.hash {
		if err := s.put(s.goodPath(file.hash), file.data); err != nil {
			return err
		}
	}
	good = slices.Insert(good, 0, entry)
	if n := keptGood; len(good) > n { // no number of live edits pushes out the one that booted
		if good[n].Hash == lastBooted.Hash {
			n--
		}
		good = slices.Delete(good, n, n+1)
	}
	return s.setLocked(ctx, good)
}

// disown forgets that the configs of failed starts were good.
func (s *shelf) disown(ctx context.Context, failed []record.Start) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.setLocked(ctx, slices.DeleteFunc(s.listLocked(ctx), func(good record.GoodConfig) bool { return tried(failed, good.Hash) }))
}

// fetch returns a good config with the mode that it had.
func (s *shelf) fetch(good record.GoodConfig) (configFile, error) {
	file, err := readConfig(s.goodPath(good.Hash))
	if err == nil && file.hash != good.Hash {
		err = errors.New("the kept copy of a good config has been changed")
	}
	file.mode = fs.FileMode(good.Mode)
	return file, err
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

func tried(starts []record.Start, hash string) bool {
	return slices.ContainsFunc(starts, func(s record.Start) bool { return s.ConfigHash == hash })
}
