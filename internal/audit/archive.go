package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/clawsup/clawsup/internal/config"
)

// Besides audit.keep, the checkpoints are bounded by their number and their size.
const (
	maxCheckpoints = 1000
	maxArchiveSize = 256 << 20
	minCheckpoints = 10 // whatever their age, so that a wrong clock cannot empty the folder
)

const (
	idLayout  = "2006-01-02-150405"
	idPattern = `\d{4}-\d\d-\d\d-\d{6}(?:-\d+)?`
	latest    = "latest"
	// lockWait is how long an audit waits for another to be written.
	lockWait = 2 * time.Minute
)

// archive is the folder of checkpoints, locked against other audits.
type archive struct {
	dir  string
	lock *flock.Flock
}

func openArchive(ctx context.Context, home config.Home) (archive, error) {
	a := archive{home.AuditsDir(), flock.New(filepath.Join(home.RuntimeDir(), "audit.lock"))}
	if err := errors.Join(os.MkdirAll(a.dir, 0o700), os.MkdirAll(home.RuntimeDir(), 0o700)); err != nil {
		return a, fmt.Errorf("cannot make the folder of checkpoints: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	if _, err := a.lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return a, fmt.Errorf("cannot take %s, which is held while a checkpoint is written: %w", a.lock.Path(), err)
	}
	return a, nil
}

func (a archive) close() { _ = a.lock.Close() }

// latest reads the last checkpoint. One that is missing, damaged or of another schema counts as none.
func (a archive) latest() (was previousReport) {
	data, err := os.ReadFile(filepath.Join(a.dir, latest+".json"))
	if err != nil || json.Unmarshal(data, &was) != nil || was.SchemaVersion != SchemaVersion {
		return previousReport{}
	}
	return was
}

// add names a checkpoint, writes it, and points latest at it. If it cannot be written whole, none of it is left.
func (a archive) add(r *Report) error {
	r.ID = r.At.Format(idLayout)
	for n := 2; a.has(r.ID); n++ {
		r.ID = fmt.Sprintf("%s-%d", r.At.Format(idLayout), n)
	}
	r.MarkdownFile, r.JSONFile = filepath.Join(a.dir, r.ID+".md"), filepath.Join(a.dir, r.ID+".json")
	if err := a.write(*r); err != nil {
		_, _ = os.Remove(r.JSONFile), os.Remove(r.MarkdownFile)
		return err
	}
	for _, ext := range []string{".md", ".json"} {
		if err := renameio.Symlink(r.ID+ext, filepath.Join(a.dir, latest+ext)); err != nil {
			return fmt.Errorf("cannot point %s%s at the checkpoint: %w", latest, ext, err)
		}
	}
	return nil
}

func (a archive) has(id string) bool {
	_, err := os.Lstat(filepath.Join(a.dir, id+".json"))
	return err == nil
}

// write replaces each of a checkpoint's files atomically.
func (a archive) write(r Report) error {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(r)
	if err == nil {
		err = renameio.WriteFile(r.JSONFile, data.Bytes(), 0o600, renameio.WithTempDir(a.dir))
	}
	if err == nil {
		err = renameio.WriteFile(r.MarkdownFile, []byte(r.Markdown()), 0o600, renameio.WithTempDir(a.dir))
	}
	// The temporary file's name differs each time, and would make one fault look like many.
	if fault, ok := errors.AsType[*fs.PathError](err); ok {
		err = fault.Err
	}
	if err != nil {
		return fmt.Errorf("cannot write a checkpoint in %s: %w; check the free space, and the folder's owner and mode", a.dir, err)
	}
	return nil
}

// prune removes the checkpoints that are out of bounds, and what a killed
// audit left half written. It touches no file that it did not name.
func (a archive) prune(current Report, keep time.Duration) {
	ours := regexp.MustCompile(`^(\.?)(` + idPattern + `)\.(?:md|json)(\d*)$`)
	entries, _ := os.ReadDir(a.dir) // what is missed now is removed next time
	sizes := map[string]int64{}
	for _, entry := range entries {
		name := ours.FindStringSubmatch(entry.Name())
		switch info, err := entry.Info(); {
		case name == nil || err != nil:
		case name[1] == "" && name[3] == "":
			sizes[name[2]] += info.Size()
		case name[1] != "" && name[3] != "":
			_ = os.Remove(filepath.Join(a.dir, entry.Name()))
		}
	}
	kept, size, oldest := 1, sizes[current.ID], current.At.Add(-keep).Format(idLayout)
	delete(sizes, current.ID)
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(sizes))) {
		kept, size = kept+1, size+sizes[id]
		if kept > maxCheckpoints || size > maxArchiveSize || kept > minCheckpoints && id < oldest {
			_, _ = os.Remove(filepath.Join(a.dir, id+".md")), os.Remove(filepath.Join(a.dir, id+".json"))
		}
	}
}
