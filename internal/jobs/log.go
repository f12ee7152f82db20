package jobs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/clawsup/clawsup/internal/filename"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
	"github.com/clawsup/clawsup/internal/subprocess"
)

// Bounds on one run's log, and on all the logs of one job.
const (
	logHead = 4 << 20
	logTail = 1 << 20

	logsKept   = 200
	logsSize   = 64 << 20
	logsMaxAge = 30 * 24 * time.Hour
)

// runLog keeps the start and the end of a run's output. Writing to it never
// fails, because a full disk must not stop the job: close reports what went wrong.
type runLog struct {
	mu      sync.Mutex // guards everything below; both streams write here
	file    *os.File
	err     error
	written int
	rest    *subprocess.Tail
	ending  *subprocess.Tail
}

func jobLogs(logs, job string) string { return filepath.Join(logs, "jobs", filename.For(job)) }

func openLog(path string) *runLog {
	l := &runLog{rest: subprocess.NewTail(logTail), ending: subprocess.NewTail(endingSize)}
	l.err = os.MkdirAll(filepath.Dir(path), 0o700)
	if l.err == nil {
		l.file, l.err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	}
	return l
}

func (l *runLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, _ = l.ending.Write(p)
	head := min(len(p), logHead-l.written)
	l.put(p[:head])
	l.written += head
	if head < len(p) {
		_, _ = l.rest.Write(p[head:])
	}
	return len(p), nil
}

func (l *runLog) put(p []byte) {
	if l.err == nil && len(p) > 0 {
		_, l.err = l.file.Write(p)
	}
}

func (l *runLog) close() error {
	if dropped := l.rest.Dropped(); dropped > 0 {
		l.put(fmt.Appendf(nil, "\n[clawsup left out %s of output here]\n", humanize.IBytes(uint64(dropped))))
	}
	l.put(l.rest.Bytes())
	if l.file != nil {
		l.err = errors.Join(l.err, l.file.Close())
	}
	return l.err
}

// PruneLogs applies the bounds to the logs of every job, even one that no longer runs.
func PruneLogs(logs string, now time.Time) {
	root := filepath.Join(logs, "jobs")
	dirs, _ := os.ReadDir(root)
	for _, dir := range dirs {
		pruneJobLogs(filepath.Join(root, dir.Name()), now)
		_ = syscall.Rmdir(filepath.Join(root, dir.Name())) // only if it is empty
	}
}

// pruneJobLogs removes the oldest logs in dir. One that cannot be removed is tried again next time.
func pruneJobLogs(dir string, now time.Time) {
	entries, _ := os.ReadDir(dir)
	var logs []fs.FileInfo
	for _, e := range entries {
		if info, err := e.Info(); err == nil && filepath.Ext(e.Name()) == ".log" {
			logs = append(logs, info)
		}
	}
	slices.SortFunc(logs, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var size int64
	for i, log := range logs {
		size += log.Size()
		if i >= logsKept || size > logsSize || now.Sub(log.ModTime()) > logsMaxAge {
			_ = os.Remove(endingFile(filepath.Join(dir, log.Name())))
			_ = os.Remove(filepath.Join(dir, log.Name()))
		}
	}
}

// ReadLog passes a run's output to show. With follow it goes on until the run or ctx ends.
func ReadLog(ctx context.Context, s *store.Store, run record.Run, follow bool, show func(text []byte)) error {
	if run.Log == "" {
		return fmt.Errorf("run %s (%s) has no log of clawsup's", run.ID, run.Verdict)
	}
	for offset := int64(0); ; {
		// The run is read before the log, so that its last lines are not lost.
		going := run.Verdict == record.VerdictRunning && !abandoned(run)
		text, err := readFrom(run.Log, offset)
		switch missing := errors.Is(err, fs.ErrNotExist); {
		case missing && !going:
			return fmt.Errorf("the log of run %s is gone: only the latest are kept", run.ID)
		case err != nil && !missing:
			return fmt.Errorf("cannot read the log: %w", err)
		}
		show(text)
		offset += int64(len(text))
		if !going || !follow {
			return nil
		}
		if !loop.Sleep(ctx, 200*time.Millisecond, nil) {
			return nil
		}
		if latest, err := s.Run(ctx, run.ID); err == nil {
			run.Verdict = latest.Verdict
		}
	}
}

func readFrom(path string, offset int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, offset, 2*(logHead+logTail)))
}
