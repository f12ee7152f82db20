package jobs

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

const (
	// journalReserve is the space that is taken while there is some, so that a full disk can still keep about 200 runs.
	journalReserve = 256 << 10
	// maxInMemory bounds the entries that wait in memory.
	maxInMemory = 10_000
)

// entry is the start or the end of a run, with the messages that announce it.
type entry struct {
	Run      record.Run       `json:"run"`
	Messages []record.Message `json:"messages,omitempty"`
}

// save records the entry. Doing so twice changes nothing.
func (e entry) save(tx *store.Tx) error {
	// The start comes first, since only that takes the place of a slot wrongly recorded as missed.
	begun := e.Run
	begun.Verdict, begun.Delivery = record.VerdictRunning, record.DeliveryNone
	if _, err := tx.AddRun(begun); err != nil || !e.ended() {
		return err
	}
	if finished, err := tx.FinishRun(e.Run); !finished {
		return err
	}
	return tx.Enqueue(e.Messages...)
}

func (e entry) ended() bool { return e.Run.Verdict != record.VerdictRunning }

func (e entry) is(other entry) bool { return e.Run.ID == other.Run.ID && e.ended() == other.ended() }

// Journal keeps the runs that the store cannot take, because it is busy, full or damaged, until it can.
// Its file has one JSON entry on each line, and then NULs. Any process may use it, and so may any goroutine.
type Journal struct {
	path string

	mu sync.Mutex // guards inMemory
	// inMemory has the entries that the file could not take either.
	inMemory []entry
}

// NewJournal returns the journal of a home. It touches nothing.
func NewJournal(home config.Home) *Journal {
	return &Journal{path: filepath.Join(home.RuntimeDir(), "runs.journal")}
}

// Reserve takes the journal's space, if that has not been done. Where it fails, so will add, which is reported.
func (j *Journal) Reserve() {
	if info, err := os.Stat(j.path); err != nil || info.Size() < journalReserve {
		_ = j.edit(func(entries []entry) ([]entry, error) { return entries, nil })
	}
}

// claim adds the start of a run, and returns ErrTaken if the journal has that run already.
func (j *Journal) claim(run record.Run) error {
	return j.edit(func(entries []entry) ([]entry, error) {
		if slices.ContainsFunc(entries, func(e entry) bool { return e.Run.ID == run.ID }) {
			return nil, ErrTaken
		}
		return append(entries, entry{Run: run}), nil
	})
}

// add keeps the end of a run. After an error it is kept in memory only.
func (j *Journal) add(e entry) error {
	err := j.edit(func(entries []entry) ([]entry, error) {
		return append(slices.DeleteFunc(entries, func(old entry) bool { return old.Run.ID == e.Run.ID }), e), nil
	})
	if err != nil {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.inMemory = append(j.inMemory[max(0, len(j.inMemory)+1-maxInMemory):], e)
	}
	return err
}

// flush moves the journal's entries and those in more into the store. With none it writes nothing.
func (j *Journal) flush(ctx context.Context, s *store.Store, more ...entry) error {
	pending := j.entries()
	if len(pending)+len(more) == 0 {
		return nil
	}
	err := s.Update(ctx, func(tx *store.Tx) error {
		// Others may have emptied it while we waited for the store.
		pending = j.entries()
		for _, e := range slices.Concat(pending, more) {
			if err := e.save(tx); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil || len(pending) == 0 {
		return err
	}
	saved := func(e entry) bool { return slices.ContainsFunc(pending, e.is) }
	// An entry that cannot be removed is only saved again.
	_ = j.edit(func(entries []entry) ([]entry, error) { return slices.DeleteFunc(entries, saved), nil })
	j.mu.Lock()
	defer j.mu.Unlock()
	j.inMemory = slices.DeleteFunc(j.inMemory, saved)
	return nil
}

// runs returns the latest that the journal knows of each of its runs.
func (j *Journal) runs() map[string]record.Run {
	runs := map[string]record.Run{}
	for _, e := range j.entries() {
		runs[e.Run.ID] = e.Run
	}
	return runs
}

func (j *Journal) has(id string) bool {
	return slices.ContainsFunc(j.entries(), func(e entry) bool { return e.Run.ID == id })
}

func (j *Journal) hasEnded(id string) bool {
	return slices.ContainsFunc(j.entries(), func(e entry) bool { return e.Run.ID == id && e.ended() })
}

// entries returns those of the file, and then those in memory.
func (j *Journal) entries() []entry {
	entries := j.read()
	j.mu.Lock()
	defer j.mu.Unlock()
	return append(entries, j.inMemory...)
}

// read returns the entries of the file. One that cannot be read has none.
func (j *Journal) read() []entry {
	file, err := os.Open(j.path)
	if err != nil {
		return nil
	}
	defer file.Close()
	// It is nearly always empty, and then nobody need wait for its lock.
	first := make([]byte, 1)
	if _, err := file.ReadAt(first, 0); err != nil || first[0] == 0 || syscall.Flock(int(file.Fd()), syscall.LOCK_SH) != nil {
		return nil
	}
	entries, _, _ := readEntries(file)
	return entries
}

// edit changes the entries in place, since a full disk has no room for a second file.
func (j *Journal) edit(change func([]entry) ([]entry, error)) error {
	if err := os.MkdirAll(filepath.Dir(j.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(j.path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("cannot lock %s: %w", j.path, err)
	}
	entries, length, err := readEntries(file)
	if err != nil {
		return err
	}
	entries, err = change(entries)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	for _, e := range entries {
		if err := json.NewEncoder(&text).Encode(e); err != nil {
			return err
		}
	}
	if err := grow(file, int64(text.Len())); err != nil {
		return err
	}
	text.Write(make([]byte, max(0, length-text.Len())))
	if _, err := file.WriteAt(text.Bytes(), 0); err != nil {
		return err
	}
	if len(entries) == 0 {
		return nil
	}
	return file.Sync()
}

// grow makes room for text before any is written, so that a disk that fills cannot cut an entry in two.
// It takes the reserve too, if it can.
func grow(file *os.File, needed int64) error {
	size, err := file.Seek(0, io.SeekEnd)
	wanted := max(needed, journalReserve)
	if err != nil || size >= wanted {
		return err
	}
	n, err := file.Write(make([]byte, wanted-size))
	if size+int64(n) < needed {
		return err
	}
	return nil
}

// readEntries also returns the length of their text. A line that a crash has torn is left out.
func readEntries(file *os.File) (entries []entry, length int, err error) {
	text, err := bufio.NewReader(file).ReadBytes(0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, 0, err
	}
	text = bytes.TrimSuffix(text, []byte{0})
	for line := range bytes.Lines(text) {
		var e entry
		if json.Unmarshal(line, &e) == nil {
			entries = append(entries, e)
		}
	}
	return entries, len(text), nil
}
