package backup

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/clawsup/clawsup/internal/record"
)

// spaceFactor allows for our copy of a folder, the updater's own, and the new release's download.
const spaceFactor = 3

// Check returns why the folders could not be kept, updated and put back. It writes nothing.
func Check(ctx context.Context, folders []record.KeptFolder) error {
	needed := map[uint64]uint64{} // by device
	for _, f := range folders {
		if err := checkWritable(f); err != nil {
			return err
		}
		var size uint64
		err := walk(ctx, f.Path, f.Except, func(path string, info fs.FileInfo) error {
			size += uint64(info.Size())
			if info.Mode().IsRegular() && errors.Is(unix.Access(path, unix.R_OK), fs.ErrPermission) {
				return fmt.Errorf("check the owner and mode of %s", path)
			}
			return nil
		})
		var folder unix.Stat_t
		var disk unix.Statfs_t
		if err = errors.Join(err, unix.Stat(f.Path, &folder), unix.Statfs(f.Path, &disk)); err != nil {
			return fmt.Errorf("cannot read all of %s, so clawsup could not undo an update: %w", f.Path, err)
		}
		device := uint64(folder.Dev) //nolint:unconvert // it is narrower on a Mac
		needed[device] += spaceFactor * size
		if free := disk.Bavail * uint64(disk.Bsize); free < needed[device] {
			return fmt.Errorf("an update needs %s on the disk of %s, which has %s free; make room, and try again",
				humanize.IBytes(needed[device]), f.Path, humanize.IBytes(free))
		}
	}
	return nil
}

func checkWritable(f record.KeptFolder) error {
	paths := []string{f.Path}
	if f.Name == record.KeptPackage { // npm replaces the folder itself
		paths = append(paths, filepath.Dir(f.Path))
	}
	for _, path := range paths {
		if unix.Access(path, unix.W_OK) != nil {
			return fmt.Errorf("this user cannot write %s, so clawsup could not undo an update; update it as its owner, "+
				"and then run `clawsup restart --task \"update OpenClaw\"`", path)
		}
	}
	return nil
}

// InContainerImage reports whether a package is in a container's own layer while the state is on a volume.
// An update of it would be gone with the container, and leave the old release with state that it cannot read.
func InContainerImage(program, state record.KeptFolder) bool {
	const overlayFS = 0x794c7630
	var layer, volume unix.Statfs_t
	err := errors.Join(unix.Statfs(program.Path, &layer), unix.Statfs(state.Path, &volume))
	return err == nil && layer.Type == overlayFS && volume.Type != overlayFS
}

// leftOut reports whether a path under root is one of the exceptions, or is a socket, a pipe or a device.
func leftOut(root string, except []string, path string, mode fs.FileMode) bool {
	special := !mode.IsRegular() && !mode.IsDir() && mode.Type() != fs.ModeSymlink
	return special || filepath.Dir(path) == root && slices.Contains(except, filepath.Base(path))
}

// walk visits all that is copied of a folder, in order. A file that goes meanwhile is passed over.
func walk(ctx context.Context, root string, except []string, visit func(path string, info fs.FileInfo) error) error {
	return filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case os.IsNotExist(err):
			return nil
		case info == nil:
			return err
		case leftOut(root, except, path, info.Mode()) && info.IsDir():
			return fs.SkipDir
		case err != nil || path == root || leftOut(root, except, path, info.Mode()):
			return err
		}
		return visit(path, info)
	})
}

// compare returns an error unless the copy has the names, modes and content that the folder has now.
func compare(ctx context.Context, f record.KeptFolder, copied string) error {
	want, wantErr := digest(ctx, f.Path, f.Except)
	got, gotErr := digest(ctx, copied, nil)
	if err := errors.Join(wantErr, gotErr); err != nil || got == want {
		return err
	}
	return errors.New("it differs from its copy, as when another program is writing in it")
}

func digest(ctx context.Context, root string, except []string) (string, error) {
	hash := sha256.New()
	err := walk(ctx, root, except, func(path string, info fs.FileInfo) error {
		fmt.Fprintf(hash, "%q ", strings.TrimPrefix(path, root))
		if target, err := os.Readlink(path); err == nil {
			fmt.Fprintf(hash, "-> %q\n", target)
			return nil
		}
		fmt.Fprintln(hash, info.Mode().Perm())
		if info.IsDir() {
			return nil
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		_, err = io.Copy(hash, file)
		return errors.Join(err, file.Close())
	})
	return string(hash.Sum(nil)), err
}
