package ancestry

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// modTimeSlack allows for file systems that keep times in whole seconds.
const modTimeSlack = time.Second

// GuardPIDFile is Guard for a script that keeps its own pid file. The file
// holds nothing when it is missing or empty, when its process has ended, when
// that process started after the file was written, or when the file is older
// than maxAge (0 is no limit). The file is never changed.
func GuardPIDFile(path string, maxAge time.Duration) error {
	stat, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return fmt.Errorf("cannot read the pid file: %w", err)
	case !stat.Mode().IsRegular():
		return fmt.Errorf("cannot read the pid file: %s is not a regular file", path)
	case maxAge > 0 && time.Since(stat.ModTime()) > maxAge:
		return nil
	}
	pid, err := readPIDFile(path)
	if err != nil {
		return err
	}
	holder := Holder{Lock: path, Purpose: "a process", Since: stat.ModTime()}
	holder.Process.PID = pid
	p, err := Identify(pid)
	var started time.Time
	if err == nil {
		started, err = StartedAt(p)
	}
	switch {
	case errors.Is(err, ErrGone):
		return nil
	case err != nil:
		return &HeldError{Holder: holder, AncestryErr: err}
	case started.After(stat.ModTime().Add(modTimeSlack)):
		return nil // the pid has been reused
	}
	holder.Process = p
	// A script that leads a session began it, so all of its group descends from it, orphans too.
	// Leading a group is not enough: a shell puts a whole pipeline in one.
	if session, err := unix.Getsid(pid); err == nil && session == pid {
		holder.Group = pid
	}
	err = admit(holder)
	if held, ok := errors.AsType[*HeldError](err); ok {
		if info, err := Describe(pid); err == nil && info.Name != "" {
			held.Holder.Purpose = info.Name
		}
	}
	return err
}

// readPIDFile returns the number that the file starts with, or 0 for an empty file.
func readPIDFile(path string) (int, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, fmt.Errorf("cannot read the pid file: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), 4096))
	if err != nil {
		return 0, fmt.Errorf("cannot read the pid file: %w", err)
	}
	words := strings.Fields(string(text))
	if len(words) == 0 {
		return 0, nil
	}
	pid, err := strconv.ParseInt(words[0], 10, 32)
	if err != nil || pid <= 0 {
		return 0, fmt.Errorf("%s must start with a process id, not %.40q: delete it if its script is not running", path, words[0])
	}
	return int(pid), nil
}
