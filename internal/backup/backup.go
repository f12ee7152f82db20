// Package backup keeps copies of folders before an update, and puts them back if it is undone.
// Every operation may be cut off at any point, and is finished by calling it again.
package backup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/otiai10/copy"

	"github.com/clawsup/clawsup/internal/record"
)

// Each kept folder has a directory under its Name, which holds its copy under one of these names.
const (
	copying   = "copying"   // not yet whole
	before    = "before"    // whole and verified
	restoring = "restoring" // being moved back, after what it replaces has been set aside
	// setAside is beside the copy, and has what that has replaced.
	setAside = "set-aside"
)

// copyTries allows for a program that writes in a folder while it is copied.
const copyTries = 3

// Dir is the directory of one update's copies.
type Dir string

func (d Dir) path(f record.KeptFolder, name string) string {
	return filepath.Join(string(d), f.Name, name)
}

// SetAsidePath is where PutBack leaves what it has replaced in a folder.
func (d Dir) SetAsidePath(f record.KeptFolder) string { return d.path(f, setAside) }

// Has reports whether each folder has a copy to put back, or has been put back in part.
func (d Dir) Has(folders []record.KeptFolder) bool {
	lacks := func(f record.KeptFolder) bool {
		return !exists(d.path(f, before)) && !exists(d.path(f, restoring)) && !exists(d.path(f, setAside))
	}
	return len(folders) > 0 && !slices.ContainsFunc(folders, lacks)
}

// Keep copies a folder, and reads both to verify that they are the same. The copy is on disk when it returns.
func (d Dir) Keep(ctx context.Context, f record.KeptFolder) error {
	if err := d.MakeRoom(f); err != nil {
		return err
	}
	options := copy.Options{PreserveTimes: true, Skip: func(info os.FileInfo, path, _ string) (bool, error) {
		return leftOut(f.Path, f.Except, path, info.Mode()), ctx.Err()
	}}
	var err error
	for range copyTries {
		err = errors.Join(os.RemoveAll(d.path(f, copying)), os.RemoveAll(d.path(f, before)))
		if err == nil {
			err = copy.Copy(f.Path, d.path(f, copying), options)
		}
		if err == nil {
			err = compare(ctx, f, d.path(f, copying))
		}
		if err == nil {
			syscall.Sync()
			return os.Rename(d.path(f, copying), d.path(f, before))
		}
	}
	return errors.Join(fmt.Errorf("cannot keep a copy of %s: %w", f.Path, err), os.RemoveAll(d.path(f, copying)))
}

// MakeRoom makes the folder's directory, on the folder's own file system so that putting it back needs neither time nor space.
// If that is not ours, the directory is beside the folder, and ours is a link to it. Keep calls it too.
func (d Dir) MakeRoom(f record.KeptFolder) error {
	own := d.path(f, "")
	if err := os.MkdirAll(own, 0o700); err != nil {
		return fmt.Errorf("cannot make room for a copy of %s: %w", f.Path, err)
	}
	if canMove(f.Path, own) {
		return nil
	}
	beside := filepath.Join(filepath.Dir(f.Path), fmt.Sprintf(".kept-by-clawsup-%s-%s", filepath.Base(string(d)), f.Name))
	if err := os.MkdirAll(beside, 0o700); err != nil || !canMove(f.Path, beside) {
		os.Remove(beside)
		return fmt.Errorf("cannot keep a copy on the file system of %s; put clawsup's home on that one too", f.Path)
	}
	return errors.Join(os.Remove(own), os.Symlink(beside, own))
}

// canMove tries it, since two mounts of one device do not allow it either.
func canMove(from, to string) bool {
	const name = ".clawsup-probe"
	here, there := filepath.Join(to, name), filepath.Join(from, name)
	defer os.Remove(here)
	defer os.Remove(there)
	return os.WriteFile(here, nil, 0o600) == nil && os.Rename(here, there) == nil
}

// PutBack moves all that is in a folder to SetAsidePath, and its copy into its place. It does nothing if that has been done.
func (d Dir) PutBack(f record.KeptFolder) error {
	var err error
	if exists(d.path(f, before)) {
		err = errors.Join(os.MkdirAll(f.Path, 0o755), os.MkdirAll(d.path(f, setAside), 0o700))
		err = forEachEntry(err, f.Path, func(name string) error { return d.setAside(f, name) })
		if err == nil {
			err = os.Rename(d.path(f, before), d.path(f, restoring))
		}
	}
	if exists(d.path(f, restoring)) {
		err = forEachEntry(err, d.path(f, restoring), func(name string) error {
			// A gateway that started after a reboot may have made the entry anew.
			if err := d.setAside(f, name); err != nil {
				return err
			}
			return os.Rename(filepath.Join(d.path(f, restoring), name), filepath.Join(f.Path, name))
		})
		if err == nil {
			err = errors.Join(relink(f.Links), os.Remove(d.path(f, restoring)))
		}
	}
	if err != nil {
		return fmt.Errorf("cannot put back %s from %s: %w", f.Path, d.path(f, ""), err)
	}
	syscall.Sync()
	return nil
}

// setAside moves one entry of a folder, if it is there, and never replaces one that was moved earlier.
func (d Dir) setAside(f record.KeptFolder, name string) error {
	from, to := filepath.Join(f.Path, name), filepath.Join(d.path(f, setAside), name)
	if !exists(from) || slices.Contains(f.Except, name) {
		return nil
	}
	for exists(to) {
		to += ".again"
	}
	return os.Rename(from, to)
}

// forEachEntry does nothing after an earlier error.
func forEachEntry(earlier error, dir string, do func(name string) error) error {
	if earlier != nil {
		return earlier
	}
	entries, err := os.ReadDir(dir)
	for n := 0; err == nil && n < len(entries); n++ {
		err = do(entries[n].Name())
	}
	return err
}

func relink(links []record.Link) (err error) {
	for _, link := range links {
		if target, _ := os.Readlink(link.Path); target != link.Target {
			os.Remove(link.Path)
			err = errors.Join(err, os.Symlink(link.Target, link.Path))
		}
	}
	return err
}

// Discard removes the copies, and any package that was set aside. It never removes state that was set aside.
func (d Dir) Discard() error {
	return forEachEntry(nil, string(d), func(name string) error {
		f := record.KeptFolder{Name: name}
		own, _ := filepath.EvalSymlinks(d.path(f, "")) // empty for a broken link
		if info, err := os.Stat(own); err != nil || !info.IsDir() {
			return os.Remove(d.path(f, ""))
		}
		err := errors.Join(os.RemoveAll(d.path(f, copying)), os.RemoveAll(d.path(f, before)))
		if name == record.KeptPackage {
			err = errors.Join(err, os.RemoveAll(d.path(f, setAside)))
		}
		if os.Remove(own) == nil { // which takes only an empty one
			os.Remove(d.path(f, ""))
			os.Remove(string(d))
		}
		return err
	})
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
