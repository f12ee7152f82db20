// Package configs reads and replaces the gateway's config, which is a set of files, and keeps its history:
// the configs that are known to be good, are staged for a restart, or were replaced.
package configs

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// MaxSize is the limit of each file of a gateway's config, in bytes.
const MaxSize = 8 << 20

// File is one file of a gateway's config at one moment.
type File struct {
	Path string      `json:"path"`
	Data []byte      `json:"-"`
	Mode fs.FileMode `json:"mode"`
	// Missing means that the gateway would read the file if it existed.
	Missing bool `json:"missing,omitempty"`
	// Dotenv means that it holds variables, which the gateway reads only as it starts.
	Dotenv bool `json:"dotenv,omitempty"`
}

// ReadFile returns the file at path, which must be a regular file of at most MaxSize.
func ReadFile(path string) (File, error) {
	info, err := os.Stat(path)
	var data []byte
	if err == nil {
		if !info.Mode().IsRegular() || info.Size() > MaxSize {
			return File{}, fmt.Errorf("cannot use %s as the gateway's config: it must be a file of at most 8 MiB", path)
		}
		data, err = os.ReadFile(path)
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		return File{}, fmt.Errorf("cannot read the gateway's config; check its owner and mode: %w", err)
	case err != nil:
		return File{Path: path, Missing: errors.Is(err, fs.ErrNotExist)}, fmt.Errorf("cannot read the gateway's config: %w", err)
	}
	return File{Path: path, Data: data, Mode: info.Mode().Perm()}, nil
}

// Same reports whether two files have the same content, or are both missing.
func (f File) Same(other File) bool {
	return f.Missing == other.Missing && bytes.Equal(f.Data, other.Data)
}

// OnDisk reports whether the file is still as it was read.
func (f File) OnDisk() bool {
	now, err := ReadFile(f.Path)
	if err != nil { // what cannot be read cannot be kept, so it is never removed
		return f.Missing
	}
	return now.Same(f)
}

// prepare writes a file that is to take another's place. It follows a link, so that a config kept in a dotfiles folder stays there.
func prepare(path string, data []byte, mode fs.FileMode) (*renameio.PendingFile, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	} else if target, err := os.Readlink(path); err == nil && filepath.IsAbs(target) { // the file that it leads to has gone
		path = target
	} else if err == nil {
		path = filepath.Join(filepath.Dir(path), target)
	}
	var pending *renameio.PendingFile
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		pending, err = renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(mode))
	}
	if err == nil {
		if _, err = pending.Write(data); err == nil {
			err = pending.Sync()
		}
		if err != nil {
			_ = pending.Cleanup()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write %s; check that its disk has space and its folder is writable: %w", path, err)
	}
	return pending, nil
}

// commit puts a prepared file in place, atomically and durably.
func commit(pending *renameio.PendingFile) error {
	if err := pending.CloseAtomicallyReplace(); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(pending.Name()))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// WritePrivate replaces a file in the history's folder, atomically and for its owner alone.
func WritePrivate(path string, data []byte) error {
	pending, err := prepare(path, data, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	return commit(pending)
}
