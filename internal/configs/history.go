package configs

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/regular"
	"github.com/clawsup/clawsup/internal/store"
)

// maxCopies is how many staged, rejected and displaced configs are kept, of each.
const maxCopies = 50

// History keeps copies of the gateway's configs, which hold secrets, in a private folder.
// The names of the files in it are a released format.
type History struct {
	dir   string
	store *store.Store

	mu sync.Mutex // guards the rest
	// good caches the store's list, newest first, so that a rollback does not need the store. It is nil until read.
	good []record.GoodConfig
	// valid caches the store's list of validated setups in the same way.
	valid []string
}

// NewHistory returns the history whose files are in dir, and whose list of good configs is in st.
func NewHistory(dir string, st *store.Store) *History { return &History{dir: dir, store: st} }

func (h *History) stagedPath(id string) string { return filepath.Join(h.dir, "staged-"+id) }

// Stage keeps the config that a restart is to run, until Unstage. A set of nothing but a main file goes with the other files on disk.
func (h *History) Stage(id string, set Set) error {
	h.prune("staged", 7*24*time.Hour) // `cancel` leaves its own behind
	return SaveCopy(h.stagedPath(id), set)
}

// Staged returns the config that Stage has kept.
func (h *History) Staged(l Layout, id string) (Set, error) { return LoadCopy(l, h.stagedPath(id)) }

// Unstage removes what Stage kept, if anything.
func (h *History) Unstage(id string) { RemoveCopy(h.stagedPath(id)) }

// Reason says why a config is set aside, and begins the name of its copy.
type Reason string

// The reasons to set a config aside.
const (
	Rejected  Reason = "rejected" // the gateway failed on it
	Displaced Reason = "kept"     // it is someone's edit, which a restart overwrites
)

// SetAside keeps a config that is about to be replaced, and returns where.
func (h *History) SetAside(reason Reason, set Set) (string, error) {
	h.prune(string(reason), 0)
	path := filepath.Join(h.dir, string(reason)+"-"+set.Hash[:16])
	return path, SaveCopy(path, set)
}

// prune removes the files of a kind that are neither among the newest maxCopies nor younger than age.
func (h *History) prune(kind string, age time.Duration) {
	paths := copiesOf(h.dir, kind)
	for _, path := range paths[min(maxCopies, len(paths)):] {
		if time.Since(regular.StampOf(path).Modified) > age {
			RemoveCopy(path)
		}
	}
}

// copiesOf lists the files of a kind in dir, newest first.
func copiesOf(dir, kind string) []string {
	paths, _ := fs.Glob(os.DirFS(dir), kind+"-*") // the pattern is valid
	for i, name := range paths {
		paths[i] = filepath.Join(dir, name)
	}
	slices.SortFunc(paths, func(a, b string) int { return regular.StampOf(b).Modified.Compare(regular.StampOf(a).Modified) })
	return paths
}
