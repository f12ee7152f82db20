package configs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Every fifth day the owner has one config accepted, one rejected, one edit kept, and one restart cancelled.
func TestYearOfConfigsStaysWithinBounds(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("it syncs several hundred files")
	}
	first := historyOf(t, "")
	for day := 0; day < 365; day += 5 {
		h := NewHistory(first.dir, first.store) // a new daemon each time
		file := NewSet(fileOf(fmt.Sprintf(`{"day": %d}`, day)).Main, File{Path: ".env"})
		for _, reason := range []Reason{Rejected, Displaced} {
			_, err := h.SetAside(reason, file)
			check(t, err)
		}
		check(t, h.Keep(t.Context(), file, Sighting{Booted: day%2 == 0}))
		id, then := fmt.Sprint(day), time.Now().AddDate(0, 0, day-365)
		check(t, h.Stage(id, file))
		check(t, os.Chtimes(h.stagedPath(id), then, then))
	}
	entries, _ := os.ReadDir(first.dir)
	kinds := map[string]int{}
	for _, entry := range entries {
		kind, _, _ := strings.Cut(entry.Name(), "-")
		kinds[kind]++
	}
	if got, want := fmt.Sprint(kinds), "map[good:10 kept:51 rejected:51 staged:51 with:163]"; got != want {
		t.Errorf("the folder has %s, want %s", got, want)
	}
}

func TestTheFolderIsPrivateAndKeepsItsReleasedNames(t *testing.T) {
	h, file := historyOf(t, "a!"), fileOf("a")
	check(t, h.Stage("r1", file))
	check(t, h.Stage("r2", file))
	h.Unstage("r2")
	for _, reason := range []Reason{Rejected, Displaced} {
		_, err := h.SetAside(reason, file)
		check(t, err)
	}
	var got []string
	check(t, filepath.Walk(h.dir, func(_ string, info os.FileInfo, err error) error {
		got = append(got, fmt.Sprintf("%s %o", info.Name(), info.Mode().Perm()))
		return err
	}))
	const want = "configs 700, good-ca978112ca1bbdca 600, kept-ca978112ca1bbdca 600, rejected-ca978112ca1bbdca 600, staged-r1 600"
	if strings.Join(got, ", ") != want {
		t.Errorf("the folder has %q, want %q", got, want)
	}
}
