package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

// demoHome is an account with nothing on its PATH, whose temporary folder is its own.
func demoHome(t *testing.T) *home {
	h := newHome(t)
	must(t, os.Mkdir(h.path("tmp"), 0o700))
	h.env = append(h.env, "TMPDIR="+h.path("tmp"), "PATH=/nowhere",
		// What points at the user's own clawsup and gateway must not reach the demo's.
		"CLAWSUP_HOME="+h.path("mine"), "OPENCLAW_STATE_DIR="+h.path("mine"), "OPENCLAW_PROFILE=mine",
		"OPENCLAW_SHELL=exec", "HTTP_PROXY=http://127.0.0.1:1")
	return h
}

// demoLeftovers lists the files that the demo left, and the processes that still work in its home.
func demoLeftovers(h *home) []string {
	var found []string
	files, err := os.ReadDir(h.path("tmp"))
	must(h.t, err)
	for _, file := range files {
		found = append(found, file.Name())
	}
	processes, _ := os.ReadDir("/proc") // only Linux has it
	for _, p := range processes {
		if dir, _ := os.Readlink("/proc/" + p.Name() + "/cwd"); strings.HasPrefix(dir, h.path("tmp")) {
			found = append(found, "pid "+p.Name())
		}
	}
	return found
}

func TestDemo(t *testing.T) {
	t.Parallel()
	h := demoHome(t)
	r := h.run("demo").exits(0).
		says("Back. Checking the login now.", "browsr", "hooks.enabled requires hooks.token", "zero_work", "All went as it should").
		says("in a rehearsal, the gateway did not start").
		says("/readyz still answers 200", "degraded", "cannot think", "turns_failing", "Resolved")
	if left := demoLeftovers(h); len(left) > 0 || !isMissing(h.path("mine")) || !isMissing(h.dir) {
		t.Errorf("the demo left %q, or wrote to the user's home", left)
	}
	if strings.Count(r.stdout, "\n✓ ") < 6 || r.stderr != "" || strings.Contains(r.stdout, "\x1b") {
		t.Errorf("want six checked scenes, in plain text: %v", r)
	}
}

func TestDemoLeavesNothingWhenCutShort(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(sig.String(), func(t *testing.T) {
			t.Parallel()
			h := demoHome(t)
			demo := h.start(h.path("out"), h.bin, "demo")
			showOnFailure(t, h.path("out"))
			waitFor(t, "the first restart to be under way", func() bool {
				return strings.Contains(readFile(t, h.path("out")), "checkpoint")
			})
			must(t, demo.cmd.Process.Signal(sig))
			if demo.wait() == 0 {
				t.Error("it exited 0")
			}
			if sig == syscall.SIGKILL {
				waitFor(t, "the clean-up", func() bool { return len(demoLeftovers(h)) == 0 })
			} else if left := demoLeftovers(h); len(left) > 0 {
				t.Errorf("it left %q", left)
			}
		})
	}
}

func TestDemoFailsWhenASceneGoesWrong(t *testing.T) {
	t.Parallel()
	h := demoHome(t)
	demo := h.start(h.path("out"), h.bin, "demo")
	showOnFailure(t, h.path("out"))
	waitFor(t, "the first scene", func() bool { return strings.Contains(readFile(t, h.path("out")), "\n1. ") })
	homes, err := os.ReadDir(h.path("tmp"))
	must(t, err)
	config := h.path("tmp", homes[0].Name(), ".openclaw", "openclaw.json")
	writeFile(t, config, readFile(t, config)+"\n")
	code, out := demo.wait(), readFile(t, h.path("out"))
	if code != 1 || !strings.Contains(out, "went wrong") || strings.Contains(out, "All went") {
		t.Errorf("with the gateway's config changed behind its back, it exited %d", code)
	}
	if left := demoLeftovers(h); len(left) > 0 {
		t.Errorf("it left %q", left)
	}
}
