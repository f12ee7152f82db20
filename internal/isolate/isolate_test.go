package isolate

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestMain(m *testing.M) { Run(m.Run) }

// decoyEnv names the folder that plays the developer's, for the test program that a test starts.
const decoyEnv = "CLAWSUP_TEST_DECOY"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestNothingOfTheDevelopersIsSeen(t *testing.T) {
	if decoy := os.Getenv(decoyEnv); decoy != "" {
		wantIsolatedFrom(t, decoy)
		return
	}
	decoy := t.TempDir()
	for _, name := range []string{"openclaw", "systemctl", "launchctl", "crontab", "harmless"} {
		must(t, os.WriteFile(filepath.Join(decoy, name), []byte("#!/bin/sh\necho "+name+" >>"+decoy+"/ran\n"), 0o700))
	}
	self, err := os.Executable()
	must(t, err)
	cmd := exec.Command(self, "-test.run=^"+t.Name()+"$")
	cmd.Env = []string{decoyEnv + "=" + decoy, "PATH=" + decoy}
	for _, name := range []string{
		"HOME", "CLAWSUP_HOME", "OPENCLAW_STATE_DIR", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "GOOGLE_API_KEY",
	} {
		cmd.Env = append(cmd.Env, name+"="+decoy)
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
	if ran, _ := os.ReadFile(filepath.Join(decoy, "ran")); string(ran) != "harmless\nharmless\n" {
		t.Errorf("of the developer's programs, these ran: %q", ran)
	}
}

func wantIsolatedFrom(t *testing.T, decoy string) {
	for _, pair := range os.Environ() {
		if name, value, _ := strings.Cut(pair, "="); value == decoy && name != decoyEnv {
			t.Errorf("%s is the developer's", name)
		}
	}
	for _, path := range []string{os.Getenv("PATH"), Path(decoy)} {
		cmd := exec.Command("/bin/sh", "-c", "command -v openclaw; openclaw; systemctl; launchctl; crontab; harmless")
		cmd.Env = []string{"PATH=" + path}
		if found, err := cmd.Output(); err != nil || len(found) > 0 {
			t.Errorf("found %q on %s: %v", found, path, err)
		}
	}
}

func TestEveryPackageIsolatesItsTests(t *testing.T) {
	source, isolated := os.DirFS("../.."), map[string]bool{}
	must(t, fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != "." && (entry.Name() == "testdata" || entry.Name()[0] == '.') {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(source, path)
		dir := filepath.Dir(path)
		isolated[dir] = isolated[dir] || strings.Contains(string(text), "isolate.Run(")
		return err
	}))
	if !isolated["e2e"] {
		t.Error("the tests of e2e were not found")
	}
	for dir, ok := range isolated {
		if !ok {
			t.Errorf("%s needs a main_test.go with: func TestMain(m *testing.M) { isolate.Run(m.Run) }", dir)
		}
	}
}
