package restart

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/store"
)

// shelfWith approves configs in order. "a" was applied live, "a!" was booted on, and "a!!" was also lived long on.
func shelfWith(t *testing.T, history string) (*shelf, func(name string) configFile) {
	t.Helper()
	dir := t.TempDir()
	st, err := store.Open(t.Context(), filepath.Join(dir, "clawsup.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { st.Close() })
	file := func(name string) configFile {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(name), 0o600); err != nil {
			t.Fatal(err)
		}
		file, err := readConfig(path)
		if err != nil {
			t.Fatal(err)
		}
		return file
	}
	s := &shelf{dir: filepath.Join(dir, "configs"), store: st}
	for word := range strings.FieldsSeq(history) {
		if err := s.approve(t.Context(), file(strings.TrimRight(word, "!")), strings.HasSuffix(word, "!"), strings.HasSuffix(word, "!!")); err != nil {
			t.Fatal(err)
		}
	}
	return &shelf{dir: s.dir, store: st}, file // as the next daemon finds it
}

func TestWhichConfigsAreRolledBackTo(t *testing.T) {
	var manyEdits string
	for n := range 3 * keptGood {
		manyEdits += fmt.Sprint(" e", n)
	}
	for _, tt := range []struct {
		name, history, failed string
		dying                 bool
		want                  string
	}{
		{"nothing is known", "", "x", false, ""},
		{"the one that ran", "a!", "x", false, "a"},
		{"seen again and again", "a! a! a a!", "x", false, "a"},
		{"the newest, then the last booted", "a! b! c d", "x", false, "d b"},
		{"one that was applied live and cannot boot", "a! b", "b", false, "a"},
		{"none for a config that has just booted", "a! b!", "b", false, ""},
		{"unless it dies afterwards", "a! b!", "b", true, "a"},
		{"but not one that has long been fine", "a! b!!", "b", true, ""},
		{"a return to an earlier one", "a! b! a!", "x", false, "a"},
		{"live edits do not push out the booted one", "a!" + manyEdits, "x", false, "e29 a"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s, file := shelfWith(t, tt.history)
			choices, _ := choose(s.list(t.Context()), file(tt.failed).hash, tt.dying)
			var got []string
			for _, choice := range choices {
				kept, err := s.fetch(choice)
				if err != nil {
					t.Fatal(err)
				}
				got = append(got, string(kept.data))
			}
			if files, _ := os.ReadDir(s.dir); strings.Join(got, " ") != tt.want || len(files) > keptGood {
				t.Errorf("got %q out of %d files, want %q", got, len(files), tt.want)
			}
		})
	}
}

func TestATamperedCopyIsNotRestored(t *testing.T) {
	s, _ := shelfWith(t, "a!")
	good := s.list(t.Context())[0]
	if err := os.WriteFile(s.goodPath(good.Hash), []byte("half of it"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := s.fetch(good); err == nil {
		t.Error("a copy with other bytes passed for good")
	}
}
