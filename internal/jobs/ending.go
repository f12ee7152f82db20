package jobs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/regular"
	"github.com/clawsup/clawsup/internal/secret"
)

// The end of a run's output is kept beside its log, masked, for the status page. The log itself will not
// do, since only the wrapper knows the secrets in the run's environment.
const (
	endingSize  = 16 << 10
	endingLines = 60
	// leftOut stands for the output before the end.
	leftOut = "…\n"
)

func endingFile(log string) string { return strings.TrimSuffix(log, ".log") + ".end" }

// saveEnding does nothing for a job that has printed nothing, or whose log could not be opened.
func (l *runLog) saveEnding(secrets []secret.Value) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil || len(l.ending.Bytes()) == 0 {
		return nil
	}
	lines := strings.Split(strings.TrimRight(secret.Mask(string(l.ending.WholeLines()), secrets...), "\r\n"), "\n")
	text := strings.Join(lines[max(0, len(lines)-endingLines):], "\n")
	if len(lines) > endingLines || l.ending.Dropped() > 0 {
		text = leftOut + text
	}
	return os.WriteFile(endingFile(l.file.Name()), []byte(text), 0o600)
}

// ReadEnding returns the end of a run's output, in which the gateway's secrets are not masked yet.
// It is empty if the run printed nothing. Its error is written for the owner.
func ReadEnding(run record.Run) (string, error) {
	text, err := regular.ReadFile(endingFile(run.Log), 4*endingSize) // a mask can be longer than its secret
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
