package e2e

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	_ "modernc.org/sqlite"
)

// disksTaken counts the sandbox's small disks that are in use.
var disksTaken atomic.Int32

// onSmallDisk moves a file or a folder, which need not exist, to a disk of its own, and leaves a link.
func (s *site) onSmallDisk(path string) {
	s.t.Helper()
	needSandbox(s.t)
	s.disk = fmt.Sprint("/run/e2e/disks/", disksTaken.Add(1))
	target := filepath.Join(s.disk, filepath.Base(path))
	if isMissing(path) {
		must(s.t, os.MkdirAll(path, 0o700))
	}
	s.home.exec("mv", path, target).exits(0)
	must(s.t, os.Symlink(target, path))
}

// fillDisk leaves no room on the small disk. The twin's is only half full.
func (s *site) fillDisk(faulty bool) {
	s.t.Helper()
	err := os.WriteFile(filepath.Join(s.disk, "filler"), make([]byte, either(faulty, 17<<20, 8<<20)), 0o600)
	if full := errors.Is(err, syscall.ENOSPC); full != faulty {
		s.t.Fatalf("filling the disk: %v", err)
	}
}

func (s *site) freeDisk() { must(s.t, os.Remove(filepath.Join(s.disk, "filler"))) }

// lockStore holds the store's write lock, as a forgotten sqlite3 shell would.
func (h *home) lockStore() (release func()) {
	db, err := sql.Open("sqlite", "file:"+h.database()+"?_txlock=immediate&_pragma=busy_timeout(30000)")
	must(h.t, err)
	tx, err := db.Begin()
	must(h.t, err)
	release = func() {
		_ = tx.Rollback() // it may be released already
		db.Close()
	}
	h.t.Cleanup(release)
	return release
}

// upgrade does what a package manager and the service manager do: a new file in the program's place, and a restart.
func (s *site) upgrade() {
	s.home.exec("cp", binary(s.t), s.home.bin+".new").exits(0)
	must(s.t, os.Rename(s.home.bin+".new", s.home.bin))
	s.daemon.stop()
	s.startDaemon()
}

// installCopy makes the site run a copy of clawsup that upgrade can replace.
func (s *site) installCopy() {
	s.home.bin = s.home.path("clawsup")
	must(s.t, os.Symlink(binary(s.t), s.home.bin))
}

// A test must not set the machine's clock, and Go reads it without the C library, so no preloaded
// library can fake it either. Instead the same source is built once more, on a time package whose
// Now adds the seconds that the link ./clock-step spells. As in a real step, timers do not move.
const (
	steppedClock = "clawsup-stepped-clock"
	readClock    = "func Now() Time {\n\tsec, nsec, mono := runtimeNow()\n"
	addStep      = `	var link [20]byte
	here := -100 // AT_FDCWD. The call is a raw one because timers call Now from inside the runtime.
	if n, _, errno := syscall.RawSyscall6(syscall.SYS_READLINKAT, uintptr(here),
		uintptr(unsafe.Pointer(unsafe.StringData("clock-step\x00"))),
		uintptr(unsafe.Pointer(&link)), uintptr(len(link)), 0, 0); errno == 0 {
		step, _ := atoi(link[:n])
		sec += int64(step)
	}
`
)

func buildSteppedClock(t *testing.T) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	must(t, err)
	original, dir := filepath.Join(strings.TrimSpace(string(root)), "src", "time", "time.go"), t.TempDir()
	source := readFile(t, original)
	if !strings.Contains(source, readClock) {
		t.Fatalf("%s no longer has %q", original, readClock)
	}
	patch := strings.NewReplacer(readClock, readClock+addStep, "import (\n", "import (\n\t\"syscall\"\n\t\"unsafe\"\n")
	writeFile(t, filepath.Join(dir, "time.go"), patch.Replace(source))
	overlay, err := json.Marshal(object{"Replace": object{original: filepath.Join(dir, "time.go")}})
	must(t, err)
	writeFile(t, filepath.Join(dir, "overlay.json"), string(overlay))
	program := filepath.Join(filepath.Dir(binary(t)), steppedClock)
	t.Cleanup(func() { os.Remove(program) })
	cmd := exec.Command("go", "build", "-overlay", filepath.Join(dir, "overlay.json"), "-o", program, "../cmd/clawsup")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("cannot build clawsup with a clock that steps: %v\n%s", err, out)
	}
}

// useSteppedClock makes the site run the clawsup whose clock stepClock moves. Call it before open.
func (s *site) useSteppedClock() { s.home.bin = filepath.Join(sandboxBin, steppedClock) }

// stepClock moves the daemon's clock. The caller first waits until the daemon has recorded the old time.
func (s *site) stepClock(by time.Duration) {
	s.t.Helper()
	must(s.t, os.Symlink(fmt.Sprint(int(by.Seconds())), s.home.path("clock-step")))
	if off := time.Until(s.status().Time); (off - by).Abs() > time.Minute {
		s.t.Fatalf("the daemon's clock is off by %v, want %v", off, by)
	}
}

// awaitStored waits until the store has a row that the SQL, which follows FROM, selects.
func (h *home) awaitStored(what, rows string) {
	h.t.Helper()
	db, err := sql.Open("sqlite", "file:"+h.database()+"?_pragma=busy_timeout(30000)")
	must(h.t, err)
	defer db.Close()
	waitFor(h.t, what, func() (found bool) {
		must(h.t, db.QueryRow("SELECT EXISTS (SELECT 1 FROM "+rows+")").Scan(&found))
		return found
	})
}
