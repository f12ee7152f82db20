package jobs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/regular"
	"github.com/clawsup/clawsup/internal/secret"
)

// The end of a run's output is kept beside its log, masked, for the status page. The log itself will not
// do, since only the wrapper knows the secrets in the run's environment.
const (
	endingSize  = 256 << 10
	endingLines = 60
	endingWidth = 400
	leftOut     = "[earlier output is left out]"
)

func endingFile(log string) string { return strings.TrimSuffix(log, ".log") + ".end" }

// saveEnding does nothing for a job that has printed nothing, or whose log could not be opened. It
// asks for all the secrets, which is slow, only if it has to cut a line, since the page could not mask half of one.
func (l *runLog) saveEnding(own []secret.Value, all func() []secret.Value) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil || len(l.ending.Bytes()) == 0 {
		return nil
	}
	output := string(l.ending.WholeLines())
	lines := shownLines(secret.Mask(output, own...))
	if slices.ContainsFunc(lines, func(line string) bool { return utf8.RuneCountInString(line) > endingWidth }) {
		lines = shownLines(secret.Mask(output, all()...))
	}
	for n, line := range lines {
		if runes := []rune(line); len(runes) > endingWidth {
			lines[n] = string(runes[:endingWidth/2]) + " … " + string(runes[len(runes)-endingWidth/2:])
		}
	}
	if l.ending.Dropped() > 0 && (len(lines) == 0 || lines[0] != leftOut) {
		lines = slices.Insert(lines, 0, leftOut)
	}
	return os.WriteFile(endingFile(l.file.Name()), []byte(strings.Join(lines, "\n")), 0o600)
}

// shownLines returns the last lines of output. Of a line that overwrites itself, as a progress bar does, it keeps the last state.
func shownLines(output string) (lines []string) {
	for line := range strings.Lines(strings.TrimRight(output, "\r\n")) {
		line = strings.TrimRight(line, "\r\n")
		lines = append(lines, line[strings.LastIndex(line, "\r")+1:])
	}
	if len(lines) > endingLines {
		return append([]string{leftOut}, lines[len(lines)-endingLines:]...)
	}
	return lines
}

// ReadEnding returns the end of a run's output, in which the gateway's secrets are not masked yet.
// It is empty if the run printed nothing. Its error is written for the owner.
func ReadEnding(run record.Run) (string, error) {
	text, err := regular.ReadFile(endingFile(run.Log), endingSize)
	if !errors.Is(err, fs.ErrNotExist) {
		return string(text), err
	}
	switch log, err := os.Stat(run.Log); {
	case run.Verdict == record.VerdictRunning:
		return "", errors.New("its output is shown here when it has ended")
	case err != nil:
		return "", fmt.Errorf("its log is gone: a job keeps its latest %d, for %.0f days", logsKept, logsMaxAge.Hours()/24)
	case log.Size() > 0:
		return "", errors.New("no masked copy of its output was kept")
	}
	return "", nil
}
