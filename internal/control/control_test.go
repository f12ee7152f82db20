package control_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/record"
)

func TestCallsCrossASocketWithALongPath(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 40))
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	socket := filepath.Join(dir, "control.sock")
	if _, err := control.Call(t.Context(), socket, control.Status, control.None{}); !errors.Is(err, control.ErrNoDaemon) {
		t.Fatalf("with no daemon: %v", err)
	}
	server, err := control.Listen(socket)
	if err != nil {
		t.Fatal(err)
	}
	const who control.Route[bool, int] = "who"
	control.Handle(server, who, func(_ context.Context, caller control.Caller, refuse bool) (int, error) {
		if refuse {
			return 0, record.Refusal("not now")
		}
		return caller.PID, nil
	})
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- server.Serve(ctx) }()

	if info, err := os.Stat(socket); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("socket: %v, %v", info, err)
	}
	if pid, err := control.Call(ctx, socket, who, false); err != nil || pid != os.Getpid() {
		t.Errorf("got pid %d, %v", pid, err)
	}
	if _, err := control.Call(ctx, socket, who, true); !errors.Is(err, record.Refusal("not now")) {
		t.Errorf("got %v, want the refusal", err)
	}
	stop()
	err = <-served
	_, after := control.Call(t.Context(), socket, control.Changed, control.None{})
	if err != nil || !errors.Is(after, control.ErrNoDaemon) {
		t.Errorf("after the stop: %v, and a call gives %v", err, after)
	}
}
