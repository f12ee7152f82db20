package probes

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// fakeMachine returns an environment whose root has the given files.
func fakeMachine(t *testing.T, files map[string]string) Environment {
	t.Helper()
	e := Environment{Root: t.TempDir()}
	for path, text := range files {
		if err := os.MkdirAll(filepath.Dir(e.Root+path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(e.Root+path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return e
}

func TestNodeVersionComesFromItsHeadersOrItsFolder(t *testing.T) {
	const header = "#define NODE_MAJOR_VERSION 24\n#define NODE_MINOR_VERSION 16\n#define NODE_PATCH_VERSION 1\n"
	for path, want := range map[string]string{
		"/usr/bin/node":                        "24.16.1",
		"/.nvm/versions/node/v22.3.0/bin/node": "22.3.0",
		"/opt/node@20/bin/node":                "20",
		"/srv/bin/node":                        "",
	} {
		e := fakeMachine(t, map[string]string{path: "", "/usr/include/node/node_version.h": header})
		if got := e.NodeVersion(path); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestLingeringIsPerUser(t *testing.T) {
	e := fakeMachine(t, map[string]string{"/var/lib/systemd/linger/owner": ""})
	for user, want := range map[string]bool{"owner": true, "guest": false} {
		if got, err := e.Lingers(user); got != want || err != nil {
			t.Errorf("%s: got %t and %v", user, got, err)
		}
	}
}

func TestQueryReturnsTheErrorStreamOnlyAfterAFailure(t *testing.T) {
	const script = "echo out; echo why >&2"
	if got, err := (Environment{}).Query(t.Context(), "/bin/sh", "-c", script); got != "out\n" || err != nil {
		t.Errorf("after a success: got %q and %v", got, err)
	}
	got, err := Environment{}.Query(t.Context(), "/bin/sh", "-c", script+"; exit 1")
	if got != "out\nwhy\n" || err == nil || !strings.HasPrefix(err.Error(), "sh why: ") {
		t.Errorf("after a failure: got %q and %v", got, err)
	}
}
