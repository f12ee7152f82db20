package service

import (
	"context"
	"errors"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

const untilReleased = "echo x >>runs; until test -e go; do sleep 0.02; done"

func scriptDriver(dir, script string) Driver {
	return NewCommands([]string{"/bin/sh", "-c", `cd "$0"; ` + script, dir}, dir)
}

func TestACommandRunsOncePerAttempt(t *testing.T) {
	dir := t.TempDir()
	d := scriptDriver(dir, "echo x >>runs")
	for _, attempt := range []string{"one", "one", "../two", "one"} {
		must(t, d.Restart(t.Context(), attempt))
	}
	equal(t, len(words(dir, "runs")), 2)
	must(t, d.Start(t.Context()))
	must(t, d.Start(t.Context()))
	equal(t, len(words(dir, "runs")), 4)
	if !errors.Is(d.Stop(t.Context()), errors.ErrUnsupported) || !errors.Is(d.Kill(t.Context()), errors.ErrUnsupported) {
		t.Error("a command can neither stop nor kill")
	}
}

func TestAKilledCallersCommandIsAwaitedAndReported(t *testing.T) {
	dir, script := t.TempDir(), untilReleased+"; echo no such container >&2; exit 3"
	caller := startRole(t, "restart", dir, script)
	waitFor(t, "the command", func() bool { return len(words(dir, "runs")) == 1 })
	must(t, caller.Process.Kill())
	_ = caller.Wait()

	d := scriptDriver(dir, script)
	brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := d.Restart(brief, "one"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("while the command runs: %v", err)
	}
	write(t, filepath.Join(dir, "go"), "")
	failsWith(t, d.Restart(t.Context(), "one"), "exited 3: no such container")
	equal(t, len(words(dir, "runs")), 1)
	equal(t, d.LastLines(t.Context(), time.Time{}, 5), []string{"no such container"})
}

func TestACommandThatWasCutOffIsNotRunAgain(t *testing.T) {
	dir := t.TempDir()
	d := scriptDriver(dir, "echo x >>runs; kill -9 0")
	for range 2 {
		failsWith(t, d.Restart(t.Context(), "one"), "cut off")
	}
	equal(t, len(words(dir, "runs")), 1)
}

func TestAServerLeftRunningDoesNotHoldTheAttempt(t *testing.T) {
	dir := t.TempDir()
	d := scriptDriver(dir, "sleep 600 & echo $! >server")
	for range 2 {
		must(t, d.Restart(t.Context(), "one"))
	}
	server, err := strconv.Atoi(words(dir, "server")[0])
	must(t, err)
	must(t, syscall.Kill(server, syscall.SIGKILL))
}

func TestAMissingCommandIsNamed(t *testing.T) {
	failsWith(t, NewCommands([]string{"no-such-program"}, t.TempDir()).Start(t.Context()), "no-such-program exited 127")
}

func TestOldAttemptsArePruned(t *testing.T) {
	d := NewCommands([]string{"true"}, t.TempDir()).(*commands)
	for i := range keptAttempts + 5 {
		write(t, filepath.Join(d.dir, strconv.Itoa(i), "exit"), "0")
	}
	must(t, d.Start(t.Context()))
	equal(t, len(d.attempts()), keptAttempts)
}

func TestLastLinesAreBounded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	write(t, path, strings.Repeat("a", maxTailBytes)+"\n"+strings.Repeat("界", 2000)+"\r\n\n\xff end")
	equal(t, lastLinesOf([]string{path}, time.Time{}, 9), []string{strings.Repeat("界", 2000), "\uFFFD end"})
}
