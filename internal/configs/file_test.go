package configs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyARegularFileWithinTheLimitIsReadFile(t *testing.T) {
	dir := t.TempDir()
	for name, size := range map[string]int64{"full": MaxSize, "huge": MaxSize + 1} {
		check(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
		check(t, os.Truncate(filepath.Join(dir, name), size))
	}
	for name, want := range map[string]string{"huge": "at most 8 MiB", ".": "must be a file", "missing": "no such file"} {
		path := filepath.Join(dir, name)
		if _, err := ReadFile(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
	_, err := ReadFile(filepath.Join(dir, "full"))
	check(t, err)
}

func TestAReplacementFollowsALinkAndShowsOnlyOnceCommitted(t *testing.T) {
	target, link := filepath.Join(t.TempDir(), "dotfile"), filepath.Join(t.TempDir(), "openclaw.json")
	check(t, os.WriteFile(target, []byte("old"), 0o600))
	check(t, os.Symlink(target, link))
	want := NewSet(File{Path: link, Data: []byte("new"), Mode: 0o640})

	discarded, err := Prepare(want)
	check(t, err)
	discarded.Close()
	if left, _ := os.ReadDir(filepath.Dir(target)); len(left) != 1 || want.Main.OnDisk() {
		t.Errorf("a discarded replacement left %v, or is in place", left)
	}

	replacement, err := Prepare(want)
	check(t, err)
	check(t, replacement.Commit())
	replacement.Close()
	if got, err := ReadFile(target); err != nil || !got.Same(want.Main) || got.Mode != want.Main.Mode {
		t.Errorf("the link's target is %+v (%v), want %+v", got, err, want)
	}
}
