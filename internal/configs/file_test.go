package configs

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func TestOnlyARegularFileWithinTheLimitIsRead(t *testing.T) {
	dir := t.TempDir()
	for name, size := range map[string]int64{"full": MaxSize, "huge": MaxSize + 1} {
		check(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
		check(t, os.Truncate(filepath.Join(dir, name), size))
	}
	for name, want := range map[string]string{"huge": "at most 8 MiB", ".": "must be a file", "missing": "no such file"} {
		path := filepath.Join(dir, name)
		if _, err := Read(path); err == nil || !strings.Contains(err.Error(), want) || Hash(path) != "" {
			t.Errorf("%s: got %v and the hash %q, want %q", name, err, Hash(path), want)
		}
	}
	_, err := Read(filepath.Join(dir, "full"))
	check(t, err)
}

func TestAReplacementFollowsALinkAndShowsOnlyOnceCommitted(t *testing.T) {
	target, link := filepath.Join(t.TempDir(), "dotfile"), filepath.Join(t.TempDir(), "openclaw.json")
	check(t, os.WriteFile(target, []byte("old"), 0o600))
	check(t, os.Symlink(target, link))
	want := fileOf("new")

	discarded, err := Prepare(link, want.Data, want.Mode)
	check(t, err)
	discarded.Close()
	if left, _ := os.ReadDir(filepath.Dir(target)); len(left) != 1 || Hash(link) != fileOf("old").Hash {
		t.Errorf("a discarded replacement left %v, and the hash %s", left, Hash(link))
	}

	replacement, err := Prepare(link, want.Data, want.Mode)
	check(t, err)
	check(t, replacement.Commit())
	replacement.Close()
	if got, err := Read(target); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("the link's target is %+v (%v), want %+v", got, err, want)
	}
}
