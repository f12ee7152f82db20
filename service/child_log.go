package service

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/prose"
)

const (
	maxLogSize = 10 << 20
	keptLogs   = 3
	// startLine opens each gateway's output, and is followed by the time.
	startLine = "--- clawsup starts the gateway at "
)

// childLog is the file that a child gateway writes to itself. A pipe through
// the daemon would break or block the gateway while no daemon runs.
type childLog struct {
	path    string
	maxSize int64
}

func (l childLog) append() (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(l.path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
}

// open returns the file for a new gateway. It is nil if that cannot be
// opened, which is no reason to leave the gateway down.
func (l childLog) open() *os.File {
	l.rotate()
	file, err := l.append()
	if err != nil {
		return nil
	}
	fmt.Fprintf(file, "\n%s%s\n", startLine, time.Now().Format(time.RFC3339Nano))
	return file
}

func (l childLog) logError(line string) {
	if file, err := l.append(); err == nil {
		fmt.Fprintln(file, "clawsup:", line)
		file.Close()
	}
}

// rotate copies a full log aside and empties it, because the gateway keeps it
// open. A line written in the instant between the two is lost.
func (l childLog) rotate() {
	if info, err := os.Stat(l.path); err != nil || info.Size() < l.maxSize {
		return
	}
	file, err := os.OpenFile(l.path, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer file.Close()
	for n := keptLogs; n > 1; n-- {
		_ = os.Rename(l.rotatedPath(n-1), l.rotatedPath(n)) // there may be fewer yet
	}
	// On a full disk the copy fails, and emptying the log matters all the more.
	if old, err := os.OpenFile(l.rotatedPath(1), os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600); err == nil {
		defer old.Close()
		_, _ = io.Copy(old, file)
	}
	_ = file.Truncate(0)
}

func (l childLog) rotatedPath(n int) string { return fmt.Sprintf("%s.%d", l.path, n) }

// lastLines leaves out earlier gateways when one was started since then. With no
// such time it keeps the line between two gateways, so that an old error is not taken for the new one's.
func (l childLog) lastLines(since time.Time, n int) []string {
	var kept strings.Builder
	recent := false
	for line := range strings.Lines(readTail(l.rotatedPath(1), since) + readTail(l.path, since)) {
		stamp, isStart := strings.CutPrefix(line, startLine)
		at, err := time.Parse(time.RFC3339Nano, strings.TrimSpace(stamp))
		switch {
		case !isStart:
			kept.WriteString(line)
		case err != nil, recent:
		case !since.IsZero():
			kept.Reset()
			recent = !at.Before(since)
		case strings.TrimSpace(kept.String()) != "":
			kept.WriteString(startLine + prose.DateTime(at) + "\n")
		}
	}
	return lastLines(kept.String(), n)
}
