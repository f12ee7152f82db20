package configs

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// write changes files, each given as NAME=TEXT or, to remove it, as NAME. It returns the config that is then on disk.
func (l layout) write(t *testing.T, files ...string) Set {
	t.Helper()
	for _, file := range files {
		if name, text, written := strings.Cut(file, "="); written {
			check(t, os.WriteFile(filepath.Join(l.dir, name), []byte(text), 0o640))
		} else {
			check(t, os.RemoveAll(filepath.Join(l.dir, name)))
		}
	}
	set, err := Read(l)
	check(t, err)
	return set
}

func restore(t *testing.T, set Set) {
	t.Helper()
	files, err := Prepare(set)
	check(t, err)
	defer files.Close()
	check(t, files.Commit())
}

func TestEveryFileOfTheSetCountsAndIsRestored(t *testing.T) {
	for name, edits := range map[string][]string{
		"the main file":       {"main=+a +b more"},
		"an include":          {"a=2"},
		"an include has gone": {"b"},
		"a new .env":          {".env=X"},
		"all at once":         {"main=+c", "c=1", "a", "b=2", ".env=X"},
	} {
		t.Run(name, func(t *testing.T) {
			l, h := layout{dir: t.TempDir(), dotenv: true}, historyOf(t, "")
			good := l.write(t, "main=+a +b", "a=1", "b=1")
			check(t, h.Keep(t.Context(), good, Sighting{Booted: true}))
			bad := l.write(t, edits...)
			sets, err := h.Fallbacks(t.Context(), l, bad.Hash, false)
			if err != nil || len(sets) != 1 {
				t.Fatalf("got %d configs to go back to, and %v", len(sets), err)
			}
			restore(t, sets[0])
			if info, _ := os.Stat(filepath.Join(l.dir, "b")); Hash(l) != good.Hash || info.Mode().Perm() != 0o640 {
				t.Errorf("the config on disk is not the good one: %+v", l.write(t))
			}
		})
	}
}

func TestAReplacementThatWasCutOffIsFinishedByTheNext(t *testing.T) {
	l := layout{dir: t.TempDir()}
	good := l.write(t, "main=+a +b", "a=1", "b=1")
	l.write(t, "main=+b +a", "a=2", "b=2")
	files, err := Prepare(good)
	check(t, err)
	check(t, commit(files.pending[0]))
	files.Close()
	if left := good.Outdated(); len(left) != 2 || left[1].Path != l.ConfigFile() {
		t.Errorf("left to do is %+v, want one include and then the main file", left)
	}
	restore(t, good)
	if Hash(l) != good.Hash {
		t.Errorf("the config on disk is %+v", l.write(t))
	}
}

func TestACopyOfOnlyAMainFileLeavesTheOthersAsTheyAre(t *testing.T) {
	l, h := layout{dir: t.TempDir(), dotenv: true}, historyOf(t, "+a!")
	bad := l.write(t, "main=broken", "a=1", ".env=X")
	sets, err := h.Fallbacks(t.Context(), l, bad.Hash, false)
	check(t, err)
	restore(t, sets[0])
	if want := l.write(t, "main=+a"); sets[0].Hash != want.Hash || want.Others[1].Missing {
		t.Errorf("got %+v, want %+v", sets[0], want)
	}
	// Nor is it offered in place of a config that differs only in the others.
	if sets, _ := h.Fallbacks(t.Context(), l, l.write(t, "a=2").Hash, false); len(sets) > 0 {
		t.Errorf("got %+v", sets)
	}
}

func TestASetOfOneFileHasTheHashOfThatFile(t *testing.T) {
	set := layout{dir: t.TempDir(), dotenv: true}.write(t, "main=alone")
	if want := fmt.Sprintf("%x", sha256.Sum256([]byte("alone"))); set.Hash != want {
		t.Errorf("got %s, want %s", set.Hash, want)
	}
}

func TestAFileThatIsNoLongerIncludedIsKeptBeforeItIsOverwritten(t *testing.T) {
	l := layout{dir: t.TempDir()}
	good := l.write(t, "main=+a", "a=1")
	l.write(t, "main=none", "a=precious")
	if file, _ := Overwritten(l, good).File(filepath.Join(l.dir, "a")); string(file.Data) != "precious" {
		t.Errorf("got %+v", file)
	}
}

func TestAFolderCalledDotenvIsNoPartOfTheConfig(t *testing.T) {
	l := layout{dir: t.TempDir(), dotenv: true}
	check(t, os.Mkdir(filepath.Join(l.dir, ".env"), 0o700))
	if set := l.write(t, "main=a"); len(set.Others) > 0 {
		t.Errorf("got %+v", set.Others)
	}
}

func TestACopyWithATamperedIncludeIsNotRestored(t *testing.T) {
	l, h := layout{dir: t.TempDir()}, historyOf(t, "")
	good := l.write(t, "main=+a", "a=1")
	check(t, h.Keep(t.Context(), good, Sighting{}))
	check(t, os.WriteFile(otherPath(h.goodPath(good.Hash), 0, good.Others[0]), []byte("half"), 0o600))
	if sets, err := h.Fallbacks(t.Context(), l, "", false); len(sets) > 0 || err == nil {
		t.Errorf("got %+v and %v", sets, err)
	}
}

func TestAFileThatHasGoneIsRestoredBehindItsLink(t *testing.T) {
	l := layout{dir: t.TempDir()}
	check(t, os.Symlink("dotfile", filepath.Join(l.dir, "a")))
	good := l.write(t, "main=+a", "dotfile=1")
	l.write(t, "dotfile")
	restore(t, good)
	if data, _ := os.ReadFile(filepath.Join(l.dir, "dotfile")); string(data) != "1" {
		t.Errorf("the link's target has %q", data)
	}
}
