// Package configs reads and replaces the gateway's config file, and keeps its history:
// the configs that are known to be good, are staged for a restart, or were replaced.
package configs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// MaxSize is the limit of a gateway's config, in bytes.
const MaxSize = 8 << 20

// File is a gateway's config at one moment. The zero value is no file.
type File struct {
	Data []byte
	Mode fs.FileMode
	Hash string // the SHA-256 of Data, in hex
}

// Read returns the config at path, which must be a regular file of at most MaxSize.
func Read(path string) (File, error) {
	info, err := os.Stat(path)
	var data []byte
	if err == nil {
		if !info.Mode().IsRegular() || info.Size() > MaxSize {
			return File{}, fmt.Errorf("cannot use %s as the gateway's config: it must be a file of at most 8 MiB", path)
		}
		data, err = os.ReadFile(path)
	}
	if errors.Is(err, fs.ErrPermission) {
		return File{}, fmt.Errorf("cannot read the gateway's config; check its owner and mode: %w", err)
	} else if err != nil {
		return File{}, fmt.Errorf("cannot read the gateway's config: %w", err)
	}
	return File{data, info.Mode().Perm(), fmt.Sprintf("%x", sha256.Sum256(data))}, nil
}

// Hash returns the hash of the config at path. It is empty when the file cannot be read.
func Hash(path string) string {
	file, _ := Read(path)
	return file.Hash
}

// Replacement is a file that is written out and waits to take another's place,
// so that a full disk shows before anything is stopped for it.
type Replacement struct{ pending *renameio.PendingFile }

// Prepare writes a replacement for path. The caller must Close it.
// It follows a link, so that a config kept in a dotfiles folder stays there.
func Prepare(path string, data []byte, mode fs.FileMode) (Replacement, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(mode))
	if err == nil {
		if _, err = pending.Write(data); err == nil {
			err = pending.Sync()
		}
		if err != nil {
			_ = pending.Cleanup()
		}
	}
	if err != nil {
		return Replacement{}, fmt.Errorf("cannot write %s; check that its disk has space and its folder is writable: %w", path, err)
	}
	return Replacement{pending}, nil
}

// Commit puts the file in place, atomically and durably.
func (r Replacement) Commit() error {
	if err := r.pending.CloseAtomicallyReplace(); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(r.pending.Name()))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Close discards the replacement, unless it was committed.
func (r Replacement) Close() { _ = r.pending.Cleanup() }
