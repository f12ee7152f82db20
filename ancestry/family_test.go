package ancestry

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

func TestExitCodeIsAsAShellGivesIt(t *testing.T) {
	for script, want := range map[string]string{"exit 0": "", "exit 3": "exit 3", "kill -s KILL $$": "exit 137"} {
		out, _ := exec.Command(self(), "hold", t.TempDir(), "sh", "-c", script).Output()
		if got := strings.TrimSpace(string(out)); got != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

func TestSignalReachesTheWholeGroup(t *testing.T) {
	dir := t.TempDir()
	_, out := start(t, self(), "signal", dir, "sh", "-c", "sleep 600 & echo $!; wait")
	grandchild := must(Identify(readPID(out)))
	write(t, dir+"/end", "")
	if got := must(out.ReadString('\n')); got != "exit 143\n" {
		t.Errorf("got %q", got)
	}
	waitFor(t, "the grandchild to end", func() bool { return !must(Alive(grandchild)) })
}

func TestKilledWrapperTakesItsWholeFamilyBeforeTheLockIsFree(t *testing.T) {
	for name, script := range map[string]string{
		"another process group": `env -i PATH="$PATH" perl -e 'setpgrp; $| = 1; print "$$\n"; sleep 600'; true`,
		"a daemon":              `(perl -MPOSIX -e 'setsid; $| = 1; print "$$\n"; sleep 600' &); exec sleep 600`,
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := exec.LookPath("perl"); err != nil || name == "a daemon" && runtime.GOOS != "linux" {
				t.Skip("it takes perl, and only Linux shows the environment of a daemon")
			}
			dir := t.TempDir()
			bystander, _ := start(t, "sleep", "600")
			wrapper, out := start(t, self(), "hold", dir, "sh", "-c", script)
			member := must(Identify(readPID(out)))
			defer func() { _ = Signal(member, syscall.SIGKILL) }()
			waitFor(t, "the command to be known to the cleanup shell", func() bool { return must(Holders(dir))[0].Group != 0 })
			if err := Signal(wrapper, syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}
			waitFor(t, "the lock to be free", func() bool { return Guard(dir, "agent") == nil })
			if must(Alive(member)) || !must(Alive(bystander)) {
				t.Errorf("the member is alive: %t; the bystander is alive: %t", must(Alive(member)), must(Alive(bystander)))
			}
		})
	}
}

func TestWhatAFinishedCommandLeftRunningLivesOnWithoutTheLock(t *testing.T) {
	dir := t.TempDir()
	wrapper, out := start(t, self(), "hold", dir, "sh", "-c", "sleep 600 & echo $!")
	left := must(Identify(readPID(out)))
	defer func() { _ = Signal(left, syscall.SIGKILL) }()
	waitFor(t, "the wrapper to end", func() bool { return !must(Alive(wrapper)) })
	if err := Guard(dir, "agent"); err != nil || !must(Alive(left)) {
		t.Errorf("guard: %v, still running: %v", err, must(Alive(left)))
	}
}

func TestDaemonisedDescendantIsAdmittedAndReaped(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux lets a wrapper adopt orphans")
	}
	if _, err := exec.LookPath("setsid"); err != nil && testing.Short() {
		t.Skip("it takes setsid")
	}
	dir := t.TempDir()
	if err := syscall.Mkfifo(dir+"/go", 0o600); err != nil {
		t.Fatal(err)
	}
	const script = `(env -i setsid /bin/sh -c 'read _ <"$1/go"; "$0" guard "$1"; echo $?' "$0" "$1" & echo $!); ` +
		`echo >"$1/go"; exec sleep 600`
	_, out := start(t, self(), "hold", dir, "sh", "-c", script, self(), dir)
	orphan := readPID(out)
	if got := must(out.ReadString('\n')); got != "0\n" {
		t.Errorf("guard said %q", got)
	}
	waitFor(t, "its zombie to be collected", func() bool {
		_, err := lookup(orphan)
		return errors.Is(err, ErrGone)
	})
}

func TestAnyNameIsALockOfItsOwnInsideTheFolder(t *testing.T) {
	dir := t.TempDir()
	names := []string{"agent", "Agent", "../agent", "早报", strings.Repeat("长", 200)}
	for _, name := range names {
		defer must(Acquire(dir, name, "a test", 0)).Release()
	}
	held := map[string]bool{}
	for _, h := range must(Holders(dir)) {
		held[h.Lock] = true
	}
	for _, name := range names {
		if !held[name] {
			t.Errorf("%q is not listed", name)
		}
	}
	if files := must(os.ReadDir(dir)); len(files) != len(names) {
		t.Errorf("%d files for %d locks", len(files), len(names))
	}
}
