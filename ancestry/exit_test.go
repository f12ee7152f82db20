package ancestry

import (
	"context"
	"errors"
	"os/exec"
	"testing"
	"time"
)

func TestAwaitExitEndsWithTheProcessOrTheContext(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "sleep", "600")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = cmd.Wait() }()
	defer func() { _ = cmd.Process.Kill() }()
	p, err := Identify(cmd.Process.Pid)
	if err != nil {
		t.Fatal(err)
	}
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := AwaitExit(brief, p); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("while it lives: %v", err)
	}
	time.AfterFunc(50*time.Millisecond, func() { _ = cmd.Process.Kill() })
	if err := AwaitExit(t.Context(), p); err != nil { // it stays a zombie until the test ends
		t.Errorf("once it has died: %v", err)
	}
}
