package evidence

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/subprocess"
)

// A ledger's mark has the hashes of its first and last lines. Fewer are compared than
// are kept, so that a ledger which has only lost some of its last lines shows nothing new.
const (
	headLines     = 32
	tailLines     = 96
	comparedLines = 16
)

// judgeLedger returns the finding of expect.grows.
func (b *Baseline) judgeLedger(path string, end time.Time) Finding {
	const kind = record.EvidenceGrows
	before, marked := b.ledgers[path]
	if f, settled := b.judgeByTime(kind, path, marked, end); settled {
		return f
	}
	if state, err := statFile(path); !marked && err == nil && b.onlyTouched(state) {
		return noOutput(kind, path, path+" gained no lines")
	}
	after, ending, err := readLedger(path)
	if err := errors.Join(b.ledgerErrors[path], err); err != nil {
		return noOutput(kind, path, err.Error())
	}
	gained, detail := newLines(before, after), path+" gained lines, and lost older ones"
	switch {
	case after.Lines > before.Lines:
		detail = fmt.Sprintf("%s grew from %d to %d lines", path, before.Lines, after.Lines)
	case gained > 0:
	case b.grewAcrossRotation(before, after):
		return Met(kind, path, path+" gained lines, and was rotated")
	default:
		return noOutput(kind, path, path+" gained no lines")
	}
	if why, isError := OnlyError(lastLines(ending, gained), b.want.Patterns); isError {
		why.Detail = path + " gained only an error: " + why.Detail
		return Unmet(kind, path, why)
	}
	return Met(kind, path, detail)
}

// newLines estimates how many lines after has that before lacked. A ledger that is capped, or begun afresh, gains without growing.
func newLines(before, after record.GrowsBaseline) int {
	if after.Lines == 0 {
		return 0
	}
	if after.Lines > before.Lines {
		return after.Lines - before.Lines
	}
	latest := after.Tail[max(0, len(after.Tail)-comparedLines):]
	if !isSubsequence(latest, before.Tail) && !lastLineEdited(before, after) {
		return len(latest) - overlap(before.Tail, latest)
	}
	newestFirst := len(before.Head) > 0 && slices.Contains(after.Head, before.Head[0]) && !slices.Contains(before.Head, after.Head[0])
	if newestFirst {
		return after.Lines
	}
	return 0
}

func isSubsequence(part, whole []uint32) bool {
	for _, line := range whole {
		if len(part) > 0 && part[0] == line {
			part = part[1:]
		}
	}
	return len(part) == 0
}

// overlap is how many of the first lines of later are the last lines of earlier.
func overlap(earlier, later []uint32) int {
	for n := min(len(earlier), len(later)-1); n > 0; n-- {
		if slices.Equal(earlier[len(earlier)-n:], later[:n]) {
			return n
		}
	}
	return 0
}

// lastLineEdited reports whether all lines but the last have stayed in their places, where a cap would have moved them up.
func lastLineEdited(before, after record.GrowsBaseline) bool {
	n := len(after.Tail)
	if before.Lines != after.Lines || len(before.Tail) != n {
		return false
	}
	return slices.Equal(before.Tail[:n-1], after.Tail[:n-1]) && !slices.Equal(before.Tail[1:], after.Tail[:n-1])
}

// grewAcrossRotation looks beside the ledger for its old lines, under a name
// such as ledger.1 or ledger.gz, and reports whether the two files together have more.
func (b *Baseline) grewAcrossRotation(before, after record.GrowsBaseline) bool {
	dir, name := filepath.Split(after.Path)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() == name || !strings.HasPrefix(entry.Name(), strings.TrimSuffix(name, filepath.Ext(name))) {
			continue
		}
		if info, err := entry.Info(); err != nil || changedAt(info).Before(before.At.Add(-TimestampSlack)) {
			continue
		}
		old, _, err := readLedger(filepath.Join(dir, entry.Name()))
		if err != nil || before.Lines == 0 || old.Lines < before.Lines || !slices.Equal(old.Head[:len(before.Head)], before.Head) {
			continue
		}
		begunAfresh := after.Lines < before.Lines || after.Inode != before.Inode && old.Inode == before.Inode
		if begunAfresh && old.Lines+after.Lines > before.Lines {
			return true
		}
	}
	return false
}

// readLedger measures a ledger in constant memory, and also returns its last lines. A missing file has none.
func readLedger(path string) (mark record.GrowsBaseline, ending []byte, err error) {
	counter := lineCounter{mark: record.GrowsBaseline{Path: path, At: time.Now().Round(0)}}
	state, err := statFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return counter.mark, nil, nil
	case err == nil && !state.regular:
		return counter.mark, nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return counter.mark, nil, err
	}
	defer file.Close()
	content, err := contentOf(file, 0)
	if err != nil {
		return counter.mark, nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	end := subprocess.NewTail(maxResultSize)
	_, err = io.Copy(io.MultiWriter(&counter, end), content)
	counter.endLine()
	counter.mark.Inode = state.inode
	counter.mark.Tail = counter.mark.Tail[max(0, len(counter.mark.Tail)-tailLines):]
	return counter.mark, end.WholeLines(), err
}

// lineCounter counts and hashes the lines that are not blank.
type lineCounter struct {
	mark    record.GrowsBaseline
	hash    uint32 // of the current line so far
	counted bool   // the current line is not blank
}

func (c *lineCounter) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		end := bytes.IndexAny(rest, "\r\n")
		if end < 0 {
			c.add(rest)
			break
		}
		c.add(rest[:end])
		c.endLine()
		rest = rest[end+1:]
	}
	return len(p), nil
}

func (c *lineCounter) add(text []byte) {
	c.counted = c.counted || len(bytes.TrimLeft(text, blankBytes)) > 0
	c.hash = crc32.Update(c.hash, crc32.IEEETable, text)
}

func (c *lineCounter) endLine() {
	if m := &c.mark; c.counted {
		m.Lines++
		if len(m.Head) < headLines {
			m.Head = append(m.Head, c.hash)
		}
		m.Tail = append(m.Tail[max(0, len(m.Tail)-tailLines):], c.hash)
	}
	c.hash, c.counted = 0, false
}

// lastLines returns the last n lines of text that are not blank, or nothing if it has fewer.
func lastLines(text []byte, n int) []byte {
	lines := cleanLines(string(text))
	if len(lines) < n {
		return nil
	}
	return []byte(strings.Join(lines[len(lines)-n:], "\n"))
}
