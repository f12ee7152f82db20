package restart

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/store"
)

// Every fifth day the owner has one config accepted, one rejected, one edit kept, and one restart cancelled.
func TestYearOfConfigsStaysWithinBounds(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	st, err := store.Open(t.Context(), filepath.Join(home, "clawsup.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer st.Close()
	dir, live := filepath.Join(home, "configs"), filepath.Join(home, "openclaw.json")
	for day := 0; day < 365; day += 5 {
		s := &shelf{dir: dir, store: st} // a new daemon each time
		written := os.WriteFile(live, fmt.Appendf(nil, `{"day": %d}`, day), 0o600)
		file, read := readConfig(live)
		_, rejected := s.setAside("rejected", file)
		_, kept := s.setAside("kept", file)
		id, then := fmt.Sprint(day), time.Now().AddDate(0, 0, day-365)
		err := errors.Join(written, read, rejected, kept, s.approve(t.Context(), file, day%2 == 0, false), s.stage(id, file.data), os.Chtimes(s.stagedPath(id), then, then))
		if err != nil {
			t.Fatal(err)
		}
	}
	entries, _ := os.ReadDir(dir)
	kinds := map[string]int{}
	for _, entry := range entries {
		kind, _, _ := strings.Cut(entry.Name(), "-")
		kinds[kind]++
	}
	if got, want := fmt.Sprint(kinds), "map[good:10 kept:51 rejected:51 staged:51]"; got != want {
		t.Errorf("the folder has %s, want %s", got, want)
	}
}
