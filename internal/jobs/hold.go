package jobs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/ancestry"
)

// AwaitLock takes a lock, and tries for as long as wait while a stranger has it.
func AwaitLock(ctx context.Context, dir, name, purpose string, limit, wait time.Duration) (*ancestry.Lock, error) {
	for deadline := time.Now().Add(wait); ; {
		lock, err := ancestry.Acquire(dir, name, purpose, limit)
		if _, held := errors.AsType[*ancestry.HeldError](err); !held || !time.Now().Before(deadline) {
			return lock, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Hold runs cmd under lock, passes signals on to it, and returns its exit code as a shell would.
func Hold(lock *ancestry.Lock, cmd *exec.Cmd, signals <-chan os.Signal) (exitCode int, err error) {
	job, err := start(cmd, lock)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitNotFound, fmt.Errorf("cannot start the command: %w", err)
	} else if err != nil {
		return exitNotExecutable, fmt.Errorf("cannot start the command: %w", err)
	}
	for {
		select {
		case <-job.Exited():
			return job.Close()
		case s := <-signals:
			if signal, ok := s.(syscall.Signal); ok && !job.hasHad(signal) {
				job.Signal(signal)
			}
		}
	}
}
