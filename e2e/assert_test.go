package e2e

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/clawsup/clawsup/ancestry"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectSame[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func wantText(t testing.TB, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %.80q:\n%.2000s", what, part, text)
		}
	}
}

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return os.IsNotExist(err)
}

func hasEnded(pid int) bool {
	_, err := ancestry.Identify(pid)
	return err != nil
}

// Deadlines are generous, because they only decide how long a failure takes.
const (
	waitTimeout = time.Minute
	bootTimeout = 5 * time.Minute // for anything that starts the real gateway
)

// waitFor polls until done is true. what completes "waiting for".
func waitFor(t testing.TB, what string, done func() bool) {
	t.Helper()
	waitUpTo(t, waitTimeout, what, done)
}

func waitUpTo(t testing.TB, limit time.Duration, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); {
		waited := time.Since(start)
		if waited > limit {
			t.Fatalf("gave up after %v waiting for %s", limit, what)
		}
		// Quick at first, then slow enough to leave the CPU to what we wait for.
		time.Sleep(min(5*time.Millisecond+waited/20, 250*time.Millisecond))
	}
}
