package jobs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
)

// stampSlack allows for file systems that keep coarse times.
const stampSlack = 2 * time.Second

// Dated puts the day of t, in t's own zone, in place of each {date} in path.
func Dated(path string, t time.Time) string {
	return strings.ReplaceAll(path, "{date}", t.Format(time.DateOnly))
}

// FileWritten checks that the file was last written between from and to, and is
// not empty. It is for a run that was not watched from its start.
func FileWritten(path string, from, to time.Time) record.Evidence {
	return fileEvidence(path, func(now fs.FileInfo) bool {
		return now.ModTime().After(from.Add(-stampSlack)) && now.ModTime().Before(to.Add(stampSlack))
	})
}

func fileEvidence(path string, fresh func(fs.FileInfo) bool) record.Evidence {
	e := record.Evidence{Kind: record.EvidenceFile, Path: path}
	switch now, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		e.Detail = path + " was not written"
	case err != nil:
		e.Detail = err.Error()
	case !now.Mode().IsRegular():
		e.Detail = path + " is not a regular file"
	case !fresh(now):
		e.Detail = path + " was not written during this run"
	case blank(path, now.Size()):
		e.Detail = path + " is empty"
	default:
		e.Met, e.Detail = true, fmt.Sprintf("wrote %s (%s)", path, humanize.Bytes(uint64(now.Size())))
	}
	return e
}

// blank also catches the lone newline that `echo "$nothing"` leaves.
func blank(path string, size int64) bool {
	if size > 4096 {
		return false
	}
	text, err := os.ReadFile(path)
	return size == 0 || err == nil && len(bytes.Trim(text, "\ufeff \t\r\n")) == 0
}

// CountLines counts the lines of a ledger that are not blank, in constant memory. A missing file has none.
func CountLines(path string) (int, error) {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return 0, nil
	case err == nil && !info.Mode().IsRegular():
		return 0, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	var counter lineCounter
	_, err = io.Copy(&counter, file)
	return counter.lines, err
}

type lineCounter struct {
	lines   int
	counted bool // the current line
}

func (c *lineCounter) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		if !c.counted && len(bytes.TrimSpace(line)) > 0 {
			c.lines, c.counted = c.lines+1, true
		}
		c.counted = c.counted && line[len(line)-1] != '\n'
	}
	return len(p), nil
}

// LedgerGrew checks that the file has more lines than CountLines found before.
func LedgerGrew(path string, before int) record.Evidence {
	e := record.Evidence{Kind: record.EvidenceGrows, Path: path}
	switch after, err := CountLines(path); {
	case err != nil:
		e.Detail = err.Error()
	case after <= before:
		e.Detail = path + " gained no lines"
	default:
		e.Met, e.Detail = true, fmt.Sprintf("%s grew from %d to %d lines", path, before, after)
	}
	return e
}

// Check runs a check command until it ends or ctx does. A nil env is this process's own.
func Check(ctx context.Context, argv []string, dir string, env []string) record.Evidence {
	said := &tail{limit: excerptLength}
	program, err := lookPath(argv[0], dir, env)
	if err == nil {
		cmd := exec.CommandContext(ctx, program, argv[1:]...)
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, env, said, said, time.Second
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		err = cmd.Run()
	}
	e := record.Evidence{Kind: record.EvidenceCheck}
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		e.Met, e.Detail = true, "the check passed"
	case ctx.Err() != nil:
		e.Detail = "the check did not finish in time"
	default:
		e.Detail = oneLine(strings.TrimSuffix(fmt.Sprintf("the check failed (%v): %s", err, lastLine(string(said.bytes()))), ": "))
	}
	return e
}

// Vanished looks again at the files that once proved a run, and returns those
// that are gone or empty. A ledger may be emptied, since that is how it is rotated.
func Vanished(evidence []record.Evidence) []record.Evidence {
	var gone []record.Evidence
	for _, e := range evidence {
		if !e.Met || e.Path == "" {
			continue
		}
		switch info, err := os.Stat(e.Path); {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
			gone = append(gone, record.Evidence{Kind: e.Kind, Path: e.Path, Detail: e.Path + " has since vanished"})
		case err == nil && info.Size() == 0 && e.Kind == record.EvidenceFile:
			gone = append(gone, record.Evidence{Kind: e.Kind, Path: e.Path, Detail: e.Path + " has since been emptied"})
		}
	}
	return gone
}

// baseline is the state of a job's files before a run. Comparing with it needs no clock.
type baseline struct {
	job   config.Job
	days  []time.Time // those that {date} can stand for, the likeliest first
	files map[string]fs.FileInfo
	lines map[string]int
	// unread says why a ledger's lines could not be counted.
	unread map[string]error
}

func takeBaseline(job config.Job, slot, start time.Time) baseline {
	b := baseline{job: job, files: map[string]fs.FileInfo{}, lines: map[string]int{}, unread: map[string]error{}}
	// A run may cross midnight, or catch up on yesterday's slot.
	for _, t := range []time.Time{start, slot, start.Add(job.TimeLimit())} {
		if !t.IsZero() {
			b.days = append(b.days, t.In(job.Zone()))
		}
	}
	for _, day := range b.days {
		if job.Expect.File != "" {
			path := locate(job, job.Expect.File, day)
			b.files[path], _ = os.Stat(path)
		}
		path := locate(job, job.Expect.Grows, day)
		if _, counted := b.lines[path]; job.Expect.Grows != "" && !counted {
			b.lines[path], b.unread[path] = CountLines(path)
		}
	}
	return b
}

// compare returns the evidence in the job's files, for a run that has just ended.
func (b baseline) compare(end time.Time) []record.Evidence {
	var found []record.Evidence
	if pattern := b.job.Expect.File; pattern != "" {
		found = append(found, b.onAnyDay(pattern, end, func(path string) record.Evidence {
			return fileEvidence(path, func(now fs.FileInfo) bool {
				was := b.files[path]
				return was == nil || !os.SameFile(was, now) || was.Size() != now.Size() || !was.ModTime().Equal(now.ModTime())
			})
		}))
	}
	if pattern := b.job.Expect.Grows; pattern != "" {
		found = append(found, b.onAnyDay(pattern, end, func(path string) record.Evidence {
			if err := b.unread[path]; err != nil {
				return record.Evidence{Kind: record.EvidenceGrows, Path: path, Detail: err.Error()}
			}
			return LedgerGrew(path, b.lines[path])
		}))
	}
	return found
}

func (b baseline) onAnyDay(pattern string, end time.Time, look func(path string) record.Evidence) record.Evidence {
	first := look(locate(b.job, pattern, b.days[0]))
	today := end.In(b.job.Zone()).Format(time.DateOnly)
	for _, day := range b.days[1:] {
		if path := locate(b.job, pattern, day); !first.Met && path != first.Path && day.Format(time.DateOnly) <= today {
			if e := look(path); e.Met {
				return e
			}
		}
	}
	return first
}

// locate returns the path that one of the job's expect keys means on a day.
func locate(job config.Job, pattern string, day time.Time) string {
	return within(job.Dir, Dated(pattern, day.In(job.Zone())))
}

func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
