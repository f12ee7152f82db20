package configs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/store"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// layout is a config in which each word of the main file that begins with "+" includes a file, and which has a .env file if dotenv is set.
type layout struct {
	dir, own string
	dotenv   bool
}

func (l layout) ConfigFile() string  { return filepath.Join(l.dir, "main") }
func (l layout) OwnGoodFile() string { return l.own }

func (l layout) OtherConfigFiles(main []byte) (includes, dotenv []string) {
	for word := range strings.FieldsSeq(string(main)) {
		if name, ok := strings.CutPrefix(word, "+"); ok {
			includes = append(includes, filepath.Join(l.dir, name))
		}
	}
	if l.dotenv {
		dotenv = []string{filepath.Join(l.dir, ".env")}
	}
	return includes, dotenv
}

func fileOf(text string) Set { return NewSet(File{Path: "main", Data: []byte(text), Mode: 0o640}) }

// historyOf marks configs as good, in order. "a" was applied live, "a!" was booted on, and "a!!" is also proven.
func historyOf(t *testing.T, script string) *History {
	t.Helper()
	dir := t.TempDir()
	st, err := store.Open(t.Context(), filepath.Join(dir, "clawsup.db"))
	check(t, err)
	t.Cleanup(func() { st.Close() })
	h := NewHistory(filepath.Join(dir, "configs"), st)
	for word := range strings.FieldsSeq(script) {
		seen := Sighting{Booted: strings.HasSuffix(word, "!"), Proven: strings.HasSuffix(word, "!!")}
		check(t, h.Keep(t.Context(), fileOf(strings.TrimRight(word, "!")), seen))
	}
	return NewHistory(h.dir, st) // as the next daemon finds it
}

func texts(files []Set) string {
	var all []string
	for _, file := range files {
		all = append(all, string(file.Main.Data))
	}
	return strings.Join(all, " ")
}

func TestWhichConfigsAreRolledBackTo(t *testing.T) {
	var manyEdits string
	for n := range 3 * maxGood {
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
			h := historyOf(t, tt.history)
			got, err := h.Fallbacks(t.Context(), layout{}, fileOf(tt.failed).Hash, tt.dying)
			check(t, err)
			if files, _ := os.ReadDir(h.dir); texts(got) != tt.want || len(files) > maxGood {
				t.Errorf("got %q out of %d files, want %q", texts(got), len(files), tt.want)
			}
		})
	}
}

func TestTheGatewaysOwnCopyIsTheLastResort(t *testing.T) {
	own := filepath.Join(t.TempDir(), "last-good")
	check(t, os.WriteFile(own, []byte("own"), 0o600))
	for _, tt := range []struct {
		name, history, failed string
		dying                 bool
		want                  string
	}{
		{"nothing else is known", "", "x", false, "own"},
		{"another is known", "a!", "x", false, "a"},
		{"it is the one that failed", "", "own", false, ""},
		{"the failed one has just booted", "x!", "x", false, ""},
		{"the gateway comes up and dies", "", "x", true, ""},
	} {
		got, err := historyOf(t, tt.history).Fallbacks(t.Context(), layout{own: own}, fileOf(tt.failed).Hash, tt.dying)
		if texts(got) != tt.want || err != nil {
			t.Errorf("%s: got %q and %v, want %q", tt.name, texts(got), err, tt.want)
		}
	}
}

func TestATamperedCopyIsNotRestored(t *testing.T) {
	h := historyOf(t, "a! b")
	check(t, os.WriteFile(h.goodPath(fileOf("b").Hash), []byte("half of it"), 0o600))
	got, err := h.Fallbacks(t.Context(), layout{}, "", false)
	if err == nil || texts(got) != "a" {
		t.Fatalf("a copy with other bytes passed for good: got %q and %v", texts(got), err)
	}
	if got[0].Main.Mode != 0o640 {
		t.Errorf("the mode is %v, and not the one that the config had", got[0].Main.Mode)
	}
}

func TestAForgottenConfigIsRemoved(t *testing.T) {
	h, a, b := historyOf(t, "a! b!"), fileOf("a").Hash, fileOf("b").Hash
	check(t, h.Forget(t.Context(), []string{b}))
	if _, listed := h.Entry(t.Context(), b); listed || h.Latest(t.Context()).Hash != a || len(GoodFiles(h.dir)) != 1 {
		t.Errorf("the list is %+v, and the copies are %q", h.good, GoodFiles(h.dir))
	}
}

func TestNoRollbackGoesBackToAConfigThatWasUndone(t *testing.T) {
	h := historyOf(t, "a! b! c! b!")
	fallbacks := func() string {
		sets, err := h.Fallbacks(t.Context(), layout{}, fileOf("b").Hash, true)
		check(t, err)
		return texts(sets)
	}
	check(t, h.MarkUndone(t.Context(), fileOf("c").Hash))
	if got := fallbacks(); got != "a" {
		t.Errorf("after the undo it falls back on %q", got)
	}
	check(t, h.Keep(t.Context(), fileOf("c"), Sighting{Booted: true}))
	check(t, h.Keep(t.Context(), fileOf("b"), Sighting{Booted: true}))
	if got := fallbacks(); got != "c" {
		t.Errorf("once it has been run again, it falls back on %q", got)
	}
}
