package ancestry

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

func TestRacersNeverShareALock(t *testing.T) {
	dir := t.TempDir()
	var racers sync.WaitGroup
	count := 50
	if testing.Short() {
		count = 8
	}
	for range count {
		racers.Go(func() {
			if out, err := exec.Command(self(), "race", dir).CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	racers.Wait()
}

func TestStrangerIsRefusedUntilTheHolderIsKilled(t *testing.T) {
	dir := t.TempDir()
	if err := Guard(dir, "agent"); err != nil {
		t.Fatalf("a lock that was never taken: %v", err)
	}
	wrapper, out := start(t, self(), "hold", dir, "sh", "-c", "sleep 600 & echo $!; wait")
	grandchild := must(Identify(readPID(out)))
	waitFor(t, "the command to be known to the cleanup shell", func() bool { return must(Holders(dir))[0].Group != 0 })
	_, acquireErr := Acquire(dir, "agent", "a stranger", 0)
	for _, err := range []error{Guard(dir, "agent"), acquireErr} {
		want := fmt.Sprintf(`lock "agent" is held by the holder (pid %d) for `, wrapper.PID)
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s…", err, want)
		}
	}
	if err := Guard(dir, "another"); err != nil {
		t.Errorf("another lock: %v", err)
	}
	if err := Signal(wrapper, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	waitFor(t, "the work to end with its wrapper", func() bool { return !must(Alive(grandchild)) })
	waitFor(t, "the lock to be free", func() bool { return len(must(Holders(dir))) == 0 })
	must(Acquire(dir, "agent", "the next one", 0)).Release()
}

func TestDescendantsAreAdmitted(t *testing.T) {
	for name, script := range map[string]string{
		"grandchild with no environment": `env -i /bin/sh -c '/bin/sh -c "$0 guard $1; exit \$?"; exit $?' "$0" "$1"`,
		"taking the same lock":           `"$0" hold "$1" "$0" guard "$1"`,
		"orphan": `mkfifo "$1/go"; ( (read _ <"$1/go"; "$0" guard "$1"; echo $? >"$1/go") & ); ` +
			`echo >"$1/go"; read code <"$1/go"; exit $code`,
	} {
		dir := t.TempDir()
		if out, err := exec.Command(self(), "hold", dir, "sh", "-c", script, self(), dir).CombinedOutput(); err != nil {
			t.Errorf("%s: %v: %s", name, err, out)
		}
	}
}

func TestLeftoverTextHoldsNothing(t *testing.T) {
	stranger, _ := start(t, "sleep", "600")
	const holder = `{"lock":"agent","process":{"pid":%d,"boot_id":%q,"start_ticks":%d}}`
	for _, text := range []string{"\x00\x00{", fmt.Sprintf(holder, stranger.PID, stranger.BootID, stranger.StartTicks)} {
		dir := t.TempDir()
		write(t, lockPath(dir, "agent"), text)
		if err := Guard(dir, "agent"); err != nil || len(must(Holders(dir))) != 0 {
			t.Errorf("%q holds the lock: %v", text, err)
		}
		must(Acquire(dir, "agent", "the next one", 0)).Release()
	}
}

func TestUnknownHolderIsRefusedWithTheReason(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits three seconds for the holder to be named")
	}
	t.Parallel()
	dir := t.TempDir()
	lock := must(Acquire(dir, "agent", "a process in another container", 0))
	defer lock.Release()
	write(t, lockPath(dir, "agent"), `{"process":{"pid":1,"boot_id":"elsewhere"}}`)
	if err := Guard(dir, "agent"); err == nil || !strings.Contains(err.Error(), "ancestry cannot be read") {
		t.Errorf("got %v", err)
	}
}

func TestEndKillsAMemberThatIgnoresSignals(t *testing.T) {
	dir := t.TempDir()
	bystander, _ := start(t, "sleep", "600")
	wrapper, out := start(t, self(), "end", dir, "sh", "-c", `(sh -c 'trap "" TERM; echo $$; exec sleep 600' &); sleep 600`)
	orphan := must(Identify(readPID(out)))
	write(t, dir+"/end", "")
	waitFor(t, "the wrapper to end", func() bool { return !must(Alive(wrapper)) })
	if must(Alive(orphan)) || !must(Alive(bystander)) {
		t.Errorf("orphan alive: %v, bystander alive: %v", must(Alive(orphan)), must(Alive(bystander)))
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestPIDFile(t *testing.T) {
	stranger, _ := start(t, "sleep", "600")
	ended, _ := start(t, "sleep", "600")
	if err := Signal(ended, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	waitFor(t, "the process to end", func() bool { return !must(Alive(ended)) })
	pid := func(p record.Process) string { return strconv.Itoa(p.PID) }
	for _, tt := range []struct {
		name, text  string
		age, maxAge time.Duration
		want        string
	}{
		{name: "stranger", text: pid(stranger) + "\n", want: "held by sleep (pid " + pid(stranger)},
		{name: "saved on Windows", text: "\ufeff " + pid(stranger) + "\r\nmore\r\n", want: "held by sleep"},
		{name: "within its age", text: pid(stranger), maxAge: time.Hour, want: "held by sleep"},
		{name: "past its age", text: pid(stranger), age: time.Millisecond, maxAge: time.Nanosecond},
		{name: "pid reused since", text: pid(stranger), age: time.Hour},
		{name: "ancestor", text: strconv.Itoa(os.Getpid())},
		{name: "ended", text: pid(ended)},
		{name: "empty", text: "\n"},
		{name: "not a pid", text: "running", want: "must start with a process id"},
		{name: "a process group", text: "-1", want: "must start with a process id"},
	} {
		path := filepath.Join(t.TempDir(), "job.pid")
		write(t, path, tt.text)
		if err := os.Chtimes(path, time.Time{}, time.Now().Add(-tt.age)); err != nil {
			t.Fatal(err)
		}
		if err := GuardPIDFile(path, tt.maxAge); (err == nil) != (tt.want == "") || err != nil && !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%s: got %v, want %q", tt.name, err, tt.want)
		}
	}
	path := filepath.Join(t.TempDir(), "job.pid")
	if err := GuardPIDFile(path, 0); err != nil {
		t.Errorf("no file: %v", err)
	}
	const script = `echo $$ >"$1"; sh -c '"$0" pidfile "$1"; exit $?' "$0" "$1"; exit $?`
	if out, err := exec.Command("sh", "-c", script, self(), path).CombinedOutput(); err != nil {
		t.Errorf("grandchild: %v: %s", err, out)
	}
}
