package subprocess

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func shell(script string) Command {
	return Command{Argv: []string{"/bin/sh", "-c", script}, Timeout: time.Minute}
}

func TestStreamsAndExitCode(t *testing.T) {
	cmd := shell(`cat; echo "$WORD" >&2; pwd; exit 3`)
	cmd.Stdin, cmd.Env, cmd.Dir = strings.NewReader("in\n"), []string{"WORD=aside", "PATH=/usr/bin:/bin"}, "/"
	out, err := cmd.Run(t.Context())
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 3 || out != (Output{"in\n/\n", "aside\n"}) {
		t.Errorf("got %q, %v", out, err)
	}
	cmd = shell("echo 1; echo 2 >&2; echo 3")
	cmd.Combined = true
	if out, err := cmd.Run(t.Context()); err != nil || out != (Output{Stdout: "1\n2\n3\n"}) {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestTimeoutEndsTheWholeGroup(t *testing.T) {
	ended, held, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer ended.Close()
	// The pipe is the stdin of the shell and of its child, so it ends only when both have.
	cmd := shell("exec 3<&0; sleep 600 & wait")
	cmd.Stdin, cmd.Timeout = held, 200*time.Millisecond
	if _, err := cmd.Run(t.Context()); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	held.Close()
	_ = ended.SetReadDeadline(time.Now().Add(time.Minute))
	if _, err := ended.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the command's child lives on")
	}
}

func TestChildInTheBackgroundIsNoFailure(t *testing.T) {
	if out, err := shell("echo done; while echo >&2; do sleep 0.1; done &").Run(t.Context()); err != nil || out.Stdout != "done\n" {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestLongOutputKeepsItsStartAndItsLastWholeLines(t *testing.T) {
	out, err := shell("echo first; head -c 20000000 /dev/zero | tr '\\0' x; echo half-a-secret; echo last").Run(t.Context())
	if err != nil || out.Stdout != "first\n…\nlast\n" {
		t.Errorf("got %.40q, %v", out.Stdout, err)
	}
}

func TestFindLooksWhereTheCommandWould(t *testing.T) {
	dir := t.TempDir()
	for name, mode := range map[string]fs.FileMode{"tool": 0o700, "text": 0o600} {
		if err := os.WriteFile(filepath.Join(dir, name), nil, mode); err != nil {
			t.Fatal(err)
		}
	}
	for _, tt := range []struct {
		name, path string
		want       error
	}{
		{"tool", "/nowhere:" + dir, nil},
		{"tool", "/nowhere:", nil},
		{"./tool", "/nowhere", nil},
		{"tool", "/nowhere", exec.ErrNotFound},
		{"text", dir, fs.ErrPermission},
	} {
		got, err := LookPath(tt.name, dir, []string{"PATH=" + tt.path})
		if !errors.Is(err, tt.want) || err == nil && got != filepath.Join(dir, "tool") {
			t.Errorf("%s on %s: got %q, %v", tt.name, tt.path, got, err)
		}
	}
}
