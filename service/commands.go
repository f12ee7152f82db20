package service

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/regular"
)

// attemptScript runs a command and notes that in the file $0: empty once it
// has begun, and then its exit code. The attempt's lock is descriptor 3, which
// a server that the command leaves running must not keep.
const attemptScript = `: >"$0" || exit; "$@" 3>&-; echo $? >"$0"`

// keptAttempts is how many attempts' files are kept.
const keptAttempts = 50

// commands drives a gateway that only a restart command can reach.
type commands struct {
	restart []string
	dir     string // holds one folder for each attempt
}

// NewCommands returns a driver that runs the restart command, which must not be empty,
// and keeps what became of each attempt under stateDir.
func NewCommands(restart []string, stateDir string) Driver {
	return &commands{restart, filepath.Join(stateDir, "attempts")}
}

func (c *commands) Name() string { return "commands" }

// String names only the program, because an argument may be a secret.
func (c *commands) String() string {
	if c.restart[0] == "/bin/sh" {
		return "restart command"
	}
	return "restart command " + filepath.Base(c.restart[0])
}

func (c *commands) State(context.Context) (record.Service, error) {
	return record.Service{Phase: record.ServiceUnknown}, nil
}

func (c *commands) Launch(context.Context) (record.LaunchSpec, error) {
	return record.LaunchSpec{}, nil
}

func (c *commands) Stop(context.Context) error { return errors.ErrUnsupported }

func (c *commands) Kill(context.Context) error { return errors.ErrUnsupported }

func (c *commands) Start(ctx context.Context) error { return c.Restart(ctx, rand.Text()) }

func (c *commands) Restart(ctx context.Context, attempt string) error {
	dir := filepath.Join(c.dir, fmt.Sprintf("%.12x", sha256.Sum256([]byte(attempt))))
	if err := c.runOnce(ctx, dir); err != nil {
		return fmt.Errorf("cannot run the %s to its end: %w", c, err)
	}
	noted, _ := os.ReadFile(filepath.Join(dir, "exit")) // missing reads as unfinished
	code := strings.TrimSpace(string(noted))
	if code == "0" {
		return nil
	}
	failure := fmt.Sprintf("the %s exited %s", c, code)
	if code == "" {
		failure = fmt.Sprintf("the %s was cut off before it ended", c)
	}
	if lines := lastLinesOf([]string{filepath.Join(dir, "output")}, time.Time{}, 5); len(lines) > 0 {
		failure += ": " + strings.Join(lines, "; ")
	}
	return errors.New(failure)
}

// lockAttempt waits until the attempt's command is not running. The lock lasts
// until every copy of the file is closed, so it can be handed to a child.
func lockAttempt(ctx context.Context, dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	for {
		err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return lock, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) {
			err = loop.Delay(ctx, 50*time.Millisecond)
		}
		if err != nil {
			lock.Close()
			return nil, err
		}
	}
}

// runOnce returns when the attempt's command has ended, and starts it unless that was done before.
// The command goes on if ctx ends or this process dies.
func (c *commands) runOnce(ctx context.Context, dir string) error {
	lock, err := lockAttempt(ctx, dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if exists(filepath.Join(dir, "exit")) {
		return nil
	}
	dirs := c.attempts()
	for _, old := range dirs[:max(0, len(dirs)-keptAttempts)] {
		os.RemoveAll(old)
	}
	output, err := os.OpenFile(filepath.Join(dir, "output"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()
	argv := OwnScope(ctx, "restart", slices.Concat([]string{"/bin/sh", "-c", attemptScript, filepath.Join(dir, "exit")}, c.restart))
	if err := ctx.Err(); err != nil {
		return err
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = sessionEnv()
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = output, output, []*os.File{lock}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case <-ended: // the script notes the outcome
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// attempts returns the attempts' folders, oldest first.
func (c *commands) attempts() []string {
	entries, _ := os.ReadDir(c.dir) // none before the first attempt
	var dirs []string
	for _, entry := range entries {
		dirs = append(dirs, filepath.Join(c.dir, entry.Name()))
	}
	slices.SortFunc(dirs, func(a, b string) int { return regular.StampOf(a).Modified.Compare(regular.StampOf(b).Modified) })
	return dirs
}

func (c *commands) LastLines(_ context.Context, since time.Time, n int) []string {
	dirs := c.attempts()
	if len(dirs) == 0 {
		return nil
	}
	return lastLinesOf([]string{filepath.Join(dirs[len(dirs)-1], "output")}, since, n)
}
