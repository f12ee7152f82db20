package backup

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/clawsup/clawsup/internal/record"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// write makes files, each given as NAME=TEXT.
func write(t *testing.T, root string, files ...string) {
	t.Helper()
	for _, file := range files {
		name, text, _ := strings.Cut(file, "=")
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
		check(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o600))
	}
}

func wantFiles(t *testing.T, root, want string) {
	t.Helper()
	var files []string
	check(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := os.ReadFile(filepath.Join(root, name))
			files = append(files, fmt.Sprintf("%s=%s", name, data))
		}
		return err
	}))
	if got := strings.Join(files, " "); got != want {
		t.Errorf("%s has %q, want %q", filepath.Base(root), got, want)
	}
}

// updated returns a folder that has been kept, and changed after that.
func updated(t *testing.T, name string) (Dir, record.KeptFolder) {
	dir, f := Dir(filepath.Join(t.TempDir(), "id")), record.KeptFolder{Name: name, Path: t.TempDir(), Except: []string{"workspace"}}
	write(t, f.Path, "config=old", "db/wörk space=old", "db/workspace=old", "workspace/notes=old")
	check(t, syscall.Mkfifo(filepath.Join(f.Path, "db", "pipe"), 0o600))
	check(t, os.Symlink("nowhere", filepath.Join(f.Path, "link")))
	check(t, Check(t.Context(), []record.KeptFolder{f}))
	check(t, dir.Keep(t.Context(), f))
	write(t, f.Path, "config=new", "db/wörk space=new", "more=new", "workspace/notes=new")
	return dir, f
}

const (
	restored = "config=old db/workspace=old db/wörk space=old workspace/notes=new"
	replaced = "config=new db/workspace=old db/wörk space=new more=new"
)

func TestAFolderIsPutBackOnceAndWhatItReplacesIsNeverRemoved(t *testing.T) {
	dir, f := updated(t, record.KeptState)
	for range 2 {
		check(t, dir.PutBack(f))
		check(t, dir.Discard())
		wantFiles(t, f.Path, restored)
		wantFiles(t, dir.SetAsidePath(f), replaced)
	}
	if target, _ := os.Readlink(filepath.Join(f.Path, "link")); target != "nowhere" {
		t.Errorf("the link leads to %q", target)
	}
}

func TestPuttingBackGoesOnFromWhereItWasCutOff(t *testing.T) {
	t.Run("while it sets aside", func(t *testing.T) {
		dir, f := updated(t, record.KeptState)
		check(t, os.Mkdir(dir.SetAsidePath(f), 0o700))
		check(t, dir.setAside(f, "config"))
		write(t, f.Path, "config=made by a gateway that started meanwhile")
		check(t, dir.PutBack(f))
		wantFiles(t, f.Path, restored)
		wantFiles(t, dir.SetAsidePath(f), strings.Replace(replaced, " ", " config.again=made by a gateway that started meanwhile ", 1))
	})
	t.Run("while it moves the copy", func(t *testing.T) {
		dir, f := updated(t, record.KeptState)
		check(t, dir.PutBack(f))
		check(t, os.Mkdir(dir.path(f, restoring), 0o700))
		check(t, os.Rename(filepath.Join(f.Path, "db"), filepath.Join(dir.path(f, restoring), "db")))
		check(t, dir.PutBack(f))
		wantFiles(t, f.Path, restored)
		wantFiles(t, dir.SetAsidePath(f), replaced)
	})
}

func TestAPackageThatHasGoneComesBackWithItsLink(t *testing.T) {
	dir, f := updated(t, record.KeptPackage)
	f.Links = []record.Link{{Path: filepath.Join(t.TempDir(), "openclaw"), Target: filepath.Join(f.Path, "config")}}
	check(t, os.RemoveAll(f.Path))
	check(t, dir.PutBack(f))
	check(t, dir.Discard())
	if data, _ := os.ReadFile(f.Links[0].Path); string(data) != "old" || exists(string(dir)) || dir.Has([]record.KeptFolder{f}) {
		t.Errorf("the link leads to %q, and something is left: %v", data, exists(string(dir)))
	}
}

func TestACopyThatDiffersIsNoBackup(t *testing.T) {
	dir, f := updated(t, record.KeptState)
	if err := compare(t.Context(), f, dir.path(f, before)); err == nil {
		t.Error("a folder that has changed passes for its copy")
	}
}

func TestAnUpdateThatWouldFillTheDiskIsRefused(t *testing.T) {
	f := record.KeptFolder{Name: record.KeptState, Path: t.TempDir()}
	var disk syscall.Statfs_t
	check(t, syscall.Statfs(f.Path, &disk))
	write(t, f.Path, "sparse=")
	check(t, os.Truncate(filepath.Join(f.Path, "sparse"), int64(disk.Bavail)*int64(disk.Bsize)/2)) //nolint:unconvert // it differs on a Mac
	if err := Check(t.Context(), []record.KeptFolder{f}); err == nil || !strings.Contains(err.Error(), "make room") {
		t.Errorf("got %v", err)
	}
}

func TestAFolderOnAnotherFileSystemIsKeptBesideItself(t *testing.T) {
	other, err := os.MkdirTemp("/dev/shm", "backup")
	if err != nil {
		t.Skip("there is no second file system:", err)
	}
	defer os.RemoveAll(other)
	dir, f := Dir(filepath.Join(t.TempDir(), "id")), record.KeptFolder{Name: record.KeptPackage, Path: filepath.Join(other, "package")}
	write(t, f.Path, "version=old")
	check(t, dir.MakeRoom(f))
	check(t, dir.Keep(t.Context(), f))
	write(t, f.Path, "version=new")
	check(t, dir.PutBack(f))
	wantFiles(t, dir.SetAsidePath(f), "version=new")
	check(t, dir.Discard())
	wantFiles(t, other, "package/version=old")
	if left, _ := os.ReadDir(other); len(left) != 1 || exists(string(dir)) {
		t.Errorf("it has left %v, or its own directory", left)
	}
}
