package jobs

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/internal/store"
	"github.com/clawsup/clawsup/internal/subprocess"
)

// Launch has a wrapper carry out the order, in a session of its own. argv is the
// command of a wrapper that reads an Order and prints a Run. Launch waits for
// it until ctx ends, and then leaves it running.
//
// The wrapper keeps its own records. Launch adds only what it could not write.
func Launch(ctx context.Context, home config.Home, s *store.Store, journal *Journal, argv []string, o Order) error {
	order, err := json.Marshal(o)
	if err != nil {
		return err
	}
	var stdout bytes.Buffer
	stderr := subprocess.NewTail(outputSize)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = bytes.NewReader(order), &stdout, stderr, time.Minute
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// These belong to the daemon's own conversation with systemd.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "NOTIFY_SOCKET=") || strings.HasPrefix(pair, "WATCHDOG_")
	})
	cmd.Env = append(cmd.Env, "CLAWSUP_HOME="+home.Dir)
	run := o.newRun(time.Now())
	ended := make(chan error, 1)
	if err := cmd.Start(); err != nil {
		ended <- err
	} else {
		go func() { ended <- cmd.Wait() }()
	}
	select {
	case <-ctx.Done():
		return nil
	case err = <-ended:
	}
	defer s.NotifyChanged()

	stored, storeErr := s.Run(ctx, run.ID)
	claimed := storeErr == nil && stored.Verdict != record.VerdictMissed
	switch {
	case claimed && stored.Verdict != record.VerdictRunning && stored.Cause != record.CauseCrash:
		return nil
	case json.Unmarshal(stdout.Bytes(), &run) == nil:
		if journal.hasEnded(run.ID) { // with its announcement
			return nil
		}
	case claimed, journal.has(run.ID):
		return nil // it was killed, or another wrapper has the slot: the watchdog can tell which
	default:
		run.Verdict, run.Cause = record.VerdictFailed, record.CauseNotStarted
		detail := fmt.Sprintf("clawsup could not start it: %v %s", err, stderr.WholeLines())
		run.Detail = secret.ExcerptLine(detail, lineLength, o.secrets()...)
		run.Fix = "Run `clawsup doctor`, and `clawsup install` if the program has moved."
	}
	_ = journal.add(o.finalEntry(run, content{err: errContentLost})) // at worst it waits in the daemon's memory
	if err := journal.flush(ctx, s); err != nil {
		return fmt.Errorf("cannot record a run yet: %w", err)
	}
	return nil
}
