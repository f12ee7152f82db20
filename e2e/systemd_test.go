package e2e

import (
	"bytes"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
)

const (
	sandboxEnv = "CLAWSUP_E2E_SANDBOX"
	sandboxBin = "/run/e2e/bin"
	systemPath = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
)

// sandboxed reports whether this process runs inside with-systemd.sh.
func sandboxed() bool { return os.Getenv(sandboxEnv) != "" }

// inSystemd runs the calling test or benchmark again, alone, inside
// with-systemd.sh. It returns true in there. Out here it passes the result on
// and returns false:
//
//	if !inSystemd(t) {
//		return
//	}
func inSystemd(t testing.TB) bool {
	t.Helper()
	if sandboxed() {
		return true
	}
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		skipUnlessCI(t, "a private systemd needs root on Linux")
	}
	needProgram(t, "systemctl")
	needProgram(t, "dbus-daemon")

	out := t.TempDir()
	showOnFailure(t, filepath.Join(out, "journal.log"))
	cmd := exec.Command("./with-systemd.sh", append([]string{"e2e.test"}, flagsToRunOnly(t)...)...)
	cmd.Env = append(os.Environ(), "PATH="+systemPath, sandboxEnv+"=1",
		"WS_BIN="+filepath.Dir(binary(t)), "WS_OUT="+out, "WS_ENV="+strings.Join(sandboxEnvNames(), " "))
	var output bytes.Buffer
	b, isBenchmark := t.(*testing.B)
	if isBenchmark {
		cmd.Stdout = io.MultiWriter(&output, os.Stdout) // unindented, for benchstat
	} else {
		cmd.Stdout = io.MultiWriter(&output, t.Output())
	}
	cmd.Stderr = cmd.Stdout
	switch err := cmd.Run(); {
	case cmd.ProcessState.ExitCode() == 125:
		skipUnlessCI(t, "cannot start a private systemd here")
	case err != nil:
		t.Fatalf("failed inside the private systemd: %v", err)
	case isBenchmark:
		b.SkipNow() // the figures are printed; ours would time the sandbox
	case strings.Contains(output.String(), "--- SKIP: "+t.Name()+" "):
		t.SkipNow()
	case !strings.Contains(output.String(), "--- PASS: "+t.Name()+" "):
		t.Fatal("the test did not run inside the private systemd")
	}
	return false
}

// flagsToRunOnly returns the flags that make the test program run t and nothing else.
func flagsToRunOnly(t testing.TB) []string {
	names := strings.Split(t.Name(), "/")
	for i, name := range names {
		names[i] = "^" + regexp.QuoteMeta(name) + "$"
	}
	pattern := strings.Join(names, "/")
	test, ok := t.(*testing.T)
	if !ok {
		return []string{"-test.run=^$", "-test.bench=" + pattern, "-test.benchtime=" + flag.Lookup("test.benchtime").Value.String()}
	}
	if asked := strings.Split(flag.Lookup("test.run").Value.String(), "/"); len(asked) > len(names) {
		pattern += "/" + strings.Join(asked[len(names):], "/") // the choice of subtests
	}
	flags := []string{"-test.v", "-test.run=" + pattern}
	if deadline, ok := test.Deadline(); ok {
		// Time out first in there, so that the journal is still printed.
		flags = append(flags, "-test.timeout="+max(time.Until(deadline)-10*time.Second, time.Second).String())
	}
	return flags
}

// sandboxEnvNames names the variables that a test still sees inside the sandbox.
func sandboxEnvNames() []string {
	names := []string{"CI", sandboxEnv}
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if name == rigEnv || strings.HasPrefix(name, "CLAWSUP_TEST_") {
			names = append(names, name)
		}
	}
	return names
}

// systemctl runs `systemctl --user` in the sandbox, and returns its trimmed output.
func systemctl(t testing.TB, args ...string) string {
	t.Helper()
	needSandbox(t)
	out, err := exec.Command("systemctl", append([]string{"--user"}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("systemctl --user %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out))
}

// unitProperty returns one value of `systemctl show`, such as MainPID or NRestarts.
func unitProperty(t testing.TB, unit, name string) string {
	t.Helper()
	return systemctl(t, "show", "--value", "--property", name, unit)
}

// needSandbox keeps a test away from the developer's own services and network.
func needSandbox(t testing.TB) {
	t.Helper()
	if !sandboxed() {
		t.Fatal("call inSystemd first")
	}
}
