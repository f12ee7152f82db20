package ancestry

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/internal/filename"
	"github.com/clawsup/clawsup/internal/record"
)

// A lock is a kernel lock on a file, so it ends with its holder, however that
// ends. The file's text only says who the holder is, and counts for nothing
// while the kernel lock is free. Lock files are never deleted: a new file would admit a second holder.
const (
	lockSuffix = ".lock"
	// holderWait is how long a locked file may go without naming a live holder.
	holderWait    = 3 * time.Second
	maxHolderSize = 16 << 10
)

// Holder says who holds a lock.
type Holder struct {
	Lock    string         `json:"lock"`
	Process record.Process `json:"process"`
	// Purpose is the job or the program that the lock was taken for.
	Purpose string    `json:"purpose"`
	Since   time.Time `json:"since"`
	// Limit is how long the holder means to keep the lock at most; 0 is unknown.
	Limit time.Duration `json:"limit_nanoseconds,omitempty"`
	// Group is the process group made for the holder's command; 0 is none.
	Group int `json:"group,omitempty"`
}

// HeldError is the refusal of a lock that someone else holds.
type HeldError struct {
	Holder Holder
	// AncestryErr is why it is unknown whether the holder is an ancestor. It is nil when it surely is not.
	AncestryErr error
}

func (e *HeldError) Error() string {
	text := fmt.Sprintf("lock %q is held", e.Holder.Lock)
	if h := e.Holder; h.Process.PID != 0 {
		text += fmt.Sprintf(" by %s (pid %d) for %s", h.Purpose, h.Process.PID, time.Since(h.Since).Round(time.Second))
	}
	if e.AncestryErr != nil {
		text += fmt.Sprintf(", and its ancestry cannot be read: %v", e.AncestryErr)
	}
	return text
}

// Lock is a lock that this process holds, or shares with the ancestor that does.
type Lock struct {
	file   *os.File // nil when an ancestor holds it
	holder Holder
}

// Acquire takes the named lock in dir without waiting for it, and returns a
// *HeldError if an unrelated process has it. A descendant of the holder shares the holder's lock.
func Acquire(dir, name, purpose string, limit time.Duration) (*Lock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot take lock %q: %w", name, err)
	}
	file, err := os.OpenFile(lockPath(dir, name), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot take lock %q: %w", name, err)
	}
	holder, held, err := tryLock(file, name, syscall.LOCK_EX)
	if err != nil || held {
		file.Close()
		if err == nil {
			err = admit(holder)
		}
		if err != nil {
			return nil, err
		}
		return &Lock{}, nil
	}
	l := &Lock{file: file, holder: Holder{Lock: name, Purpose: purpose, Since: time.Now(), Limit: limit}}
	// On a full disk the holder goes unrecorded. The lock still keeps others out, and they are told that the holder is unknown.
	l.holder.Process, err = Identify(os.Getpid())
	if err == nil {
		_ = file.Truncate(0)
		l.writeHolder()
	}
	return l, nil
}

func (l *Lock) writeHolder() {
	text, _ := json.Marshal(l.holder)
	_, _ = l.file.WriteAt(append(text, '\n'), 0)
}

// held reports whether this process itself holds the lock, which may be nil.
func (l *Lock) held() bool { return l != nil && l.file != nil }

// Release frees the lock, unless it is an ancestor's. A nil or released lock is left alone.
func (l *Lock) Release() {
	if l.held() {
		_ = l.file.Truncate(0)
		l.file.Close()
		l.file = nil
	}
}

// Guard returns nil if the named lock is free or held by an ancestor of this
// process, and a *HeldError if not.
func Guard(dir, name string) error {
	holder, held, err := readLock(lockPath(dir, name), name)
	if err != nil || !held {
		return err
	}
	return admit(holder)
}

// Holders lists the locks in dir that are held now, newest first. A holder
// that cannot be identified has only its Lock set.
func Holders(dir string) ([]Holder, error) {
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot list locks: %w", err)
	}
	holders := []Holder{}
	for _, f := range files {
		name, isLock := strings.CutSuffix(f.Name(), lockSuffix)
		if info, err := f.Info(); !isLock || err != nil || info.Size() == 0 {
			continue
		}
		holder, held, err := readLock(filepath.Join(dir, f.Name()), name)
		if err != nil && !held {
			return nil, err
		}
		if held {
			holders = append(holders, holder)
		}
	}
	slices.SortFunc(holders, func(a, b Holder) int { return b.Since.Compare(a.Since) })
	return holders, nil
}

func lockPath(dir, name string) string { return filepath.Join(dir, filename.For(name)+lockSuffix) }

func readLock(path, name string) (holder Holder, held bool, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Holder{}, false, nil
	}
	if err != nil {
		return Holder{}, false, fmt.Errorf("cannot read lock %q: %w", name, err)
	}
	defer file.Close()
	return tryLock(file, name, syscall.LOCK_SH)
}

// tryLock locks file, or returns who holds it. A locked file that names no live holder
// is about to be written, or is being released or read, so it is tried again.
func tryLock(file *os.File, name string, mode int) (holder Holder, held bool, err error) {
	for deadline := time.Now().Add(holderWait); ; time.Sleep(2 * time.Millisecond) {
		late := time.Now().After(deadline)
		err := syscall.Flock(int(file.Fd()), mode|syscall.LOCK_NB)
		if err == nil {
			return Holder{}, false, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return Holder{}, false, fmt.Errorf("cannot lock %s: %w", file.Name(), err)
		}
		var recorded Holder
		if json.NewDecoder(io.NewSectionReader(file, 0, maxHolderSize)).Decode(&recorded) == nil {
			if alive, err := Alive(recorded.Process); alive {
				return recorded, true, nil
			} else if err != nil {
				return recorded, true, &HeldError{Holder: recorded, AncestryErr: err}
			}
		}
		if late {
			unknown := Holder{Lock: name}
			why := fmt.Errorf("%s names no process that is visible from here", file.Name())
			return unknown, true, &HeldError{Holder: unknown, AncestryErr: why}
		}
	}
}

// admit returns nil if this process descends from the holder, and a *HeldError if not, or if that is unknown.
func admit(holder Holder) error {
	descends, err := Descends(os.Getpid(), holder.Process)
	// An orphan has lost its line of parents, but not its process group.
	if descends || inGroup(os.Getpid(), holder.Group) {
		return nil
	}
	return &HeldError{Holder: holder, AncestryErr: err}
}
