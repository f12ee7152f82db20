package jobs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// ReadLog passes a run's output to show. With follow it goes on until the run or ctx ends.
func ReadLog(ctx context.Context, s *store.Store, run record.Run, follow bool, show func(text []byte)) error {
	if run.Log == "" {
		return fmt.Errorf("run %s (%s) has no log of clawsup's", run.ID, run.Verdict)
	}
	for offset := int64(0); ; {
		// The run is looked at before the log, so that its last words are not lost.
		going := run.Verdict == record.VerdictRunning && !abandoned(run)
		text, err := readFrom(run.Log, offset)
		switch missing := errors.Is(err, fs.ErrNotExist); {
		case missing && !going:
			return fmt.Errorf("the log of run %s is gone: only the latest are kept", run.ID)
		case err != nil && !missing:
			return fmt.Errorf("cannot read the log: %w", err)
		}
		show(text)
		if offset += int64(len(text)); !going || !follow {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(200 * time.Millisecond):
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
