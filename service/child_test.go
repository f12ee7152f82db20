package service

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/record"
)

// idle keeps a shell gateway alive and quick to run its traps.
const idle = "; echo $$ >>ready; while :; do sleep 0.02; done"

type childRig struct {
	*Child
	t    testing.TB
	dir  string
	stop func() // ends Run, and waits for it
}

func childOptions(dir, script string) ChildOptions {
	return ChildOptions{
		Argv: []string{"sh", "-c", script}, Env: os.Environ(), StopTimeout: patience,
		Dir: dir, StateDir: dir, LogFile: filepath.Join(dir, "logs", "gateway.log"),
	}
}

func runChild(t testing.TB, opts ChildOptions) *childRig {
	c := &childRig{Child: NewChild(opts), t: t, dir: opts.StateDir}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := c.Run(ctx); err != nil {
			t.Error(err)
		}
	}()
	c.stop = func() { cancel(); <-done }
	t.Cleanup(func() {
		cancel()
		_ = c.Kill(ctx)
		<-done
	})
	return c
}

func runScript(t testing.TB, script string) *childRig {
	return runChild(t, childOptions(t.TempDir(), script))
}

func (c *childRig) state() record.Service {
	s, err := c.State(context.Background())
	must(c.t, err)
	return s
}

// ready waits for the nth gateway to say that it is up, and returns its pid.
func ready(t testing.TB, dir string, n int) int {
	t.Helper()
	waitFor(t, fmt.Sprintf("gateway %d", n), func() bool { return len(words(dir, "ready")) >= n })
	pid, err := strconv.Atoi(words(dir, "ready")[n-1])
	must(t, err)
	return pid
}

func (c *childRig) await(phase record.ServicePhase) record.Service {
	c.t.Helper()
	var s record.Service
	waitFor(c.t, "the phase "+string(phase), func() bool { s = c.state(); return s.Phase == phase })
	return s
}

func gone(pid int) bool {
	_, err := ancestry.Identify(pid)
	return err != nil
}

func TestChildRunsInItsOwnGroupAndKnowsItsSupervisor(t *testing.T) {
	opts := childOptions(t.TempDir(), `echo "$OPENCLAW_SUPERVISOR_MODE,$NOTIFY_SOCKET,$KEPT,$1"; echo oops >&2`+idle)
	opts.Argv = append(opts.Argv, "sh", `a $b "c"`)
	opts.Env = []string{"PATH=" + os.Getenv("PATH"), "NOTIFY_SOCKET=ours", "KEPT=yes"}
	c := runChild(t, opts)
	pid := ready(t, c.dir, 1)
	if group, _ := syscall.Getpgid(pid); group != pid || c.state().PID != pid {
		t.Errorf("pid %d has group %d and state %+v", pid, group, c.state())
	}
	equal(t, c.LastLines(t.Context(), time.Time{}, 9), []string{`external,,yes,a $b "c"`, "oops"})
}

func TestChildIsRespawnedWithoutItsLeftovers(t *testing.T) {
	c := runScript(t, "(trap '' TERM; exec sleep 600) & echo $! >>workers"+idle)
	first := ready(t, c.dir, 1)
	run := c.state().StartID
	<-c.Changed()
	must(t, syscall.Kill(first, syscall.SIGKILL))
	<-c.Changed()
	second := ready(t, c.dir, 2)
	if s := c.state(); s.PID != second || s.StartID == run || s.Exit != "killed by SIGKILL" {
		t.Errorf("after the respawn: %+v", s)
	}
	if worker, _ := strconv.Atoi(words(c.dir, "workers")[0]); !gone(worker) {
		t.Error("the dead gateway's worker still runs beside the new gateway")
	}
}

func TestBackoffBeginsAtTheThirdDeathAndIsBounded(t *testing.T) {
	var got []time.Duration
	for _, deaths := range []int{1, 2, 3, 4, 5, 9, 1 << 30} {
		got = append(got, backoff(deaths))
	}
	equal(t, got, []time.Duration{0, 0, time.Second, 2 * time.Second, 4 * time.Second, time.Minute, time.Minute})
}

func TestAStableRunOrARequestedStopIsNoDeathInARow(t *testing.T) {
	c := NewChild(childOptions(t.TempDir(), ""))
	var got []int
	for _, death := range []struct {
		lived time.Duration
		asked bool
	}{{0, false}, {0, false}, {0, true}, {stableAfter - 1, false}, {stableAfter, false}} {
		c.running, c.saved.Stopping = true, death.asked
		c.recordExit("exit 1", death.lived)
		got = append(got, c.deaths)
	}
	equal(t, got, []int{1, 2, 2, 3, 1})
}

func TestChildKeepsTryingAfterExit78(t *testing.T) {
	skipIfShort(t)
	c := runScript(t, "test -e fixed || { echo bad config; echo x >>tries; exit 78; }"+idle)
	waitFor(t, "three deaths", func() bool { return len(words(c.dir, "tries")) >= 3 })
	if s := c.await(record.ServiceWaiting); s.Exit != "exit 78" || s.PID != 0 {
		t.Errorf("while backing off: %+v", s)
	}
	write(t, filepath.Join(c.dir, "fixed"), "")
	ready(t, c.dir, 1)
}

func TestChildSaysWhyItCannotStart(t *testing.T) {
	for want, change := range map[string]func(*ChildOptions){
		"no-such-program": func(o *ChildOptions) { o.Argv = []string{"no-such-program"} },
		"no-such-folder":  func(o *ChildOptions) { o.Dir += "/no-such-folder" },
	} {
		opts := childOptions(t.TempDir(), "")
		change(&opts)
		c := runChild(t, opts)
		waitFor(t, want, func() bool { return strings.Contains(fmt.Sprint(c.LastLines(t.Context(), time.Time{}, 5)), want) })
	}
}

func TestChildRestartDrainsAndHappensOncePerAttempt(t *testing.T) {
	c := runScript(t, "trap 'until test -e drained; do sleep 0.02; done; exit 0' TERM"+idle)
	first := ready(t, c.dir, 1)
	must(t, c.Restart(t.Context(), "one"))
	if s := c.state(); s.Phase != record.ServiceStopping || s.PID != first {
		t.Errorf("while draining: %+v", s)
	}
	write(t, filepath.Join(c.dir, "drained"), "")
	second := ready(t, c.dir, 2)
	must(t, c.Restart(t.Context(), "one"))
	must(t, c.Start(t.Context()))
	if s := c.state(); s.Phase != record.ServiceRunning || s.PID != second || s.Exit != "exit 0" {
		t.Errorf("after the restart: %+v", s)
	}
}

func TestChildStaysStoppedUntilStarted(t *testing.T) {
	c := runScript(t, ":"+idle)
	ready(t, c.dir, 1)
	must(t, c.Stop(t.Context()))
	c.await(record.ServiceStopped)
	if next, _ := NewChild(c.opts).State(t.Context()); next.Phase != record.ServiceStopped {
		t.Errorf("a daemon that took over now would find it %s", next.Phase)
	}
	must(t, c.Start(t.Context()))
	if pid := ready(t, c.dir, 2); c.state().PID != pid {
		t.Errorf("after Start: %+v", c.state())
	}
}

func TestALostTermIsSentAgain(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	c := runScript(t, `trap 'trap "exit 7" TERM' TERM`+idle)
	ready(t, c.dir, 1)
	c.stop()
	equal(t, c.state().Exit, "exit 7")
}

func TestADrainPastItsTimeoutIsKilled(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	opts := childOptions(t.TempDir(), `trap 'trap "exit 7" TERM' TERM`+idle)
	opts.StopTimeout, opts.TermOnce = termEvery+500*time.Millisecond, true
	c := runChild(t, opts)
	ready(t, c.dir, 1)
	c.stop()
	equal(t, c.state().Exit, "killed by SIGKILL")
}

func TestAFrozenChildStillDrains(t *testing.T) {
	c := runScript(t, "trap 'exit 0' TERM"+idle)
	ready(t, c.dir, 1)
	must(t, c.Signal(syscall.SIGSTOP))
	c.stop()
	equal(t, c.state().Exit, "exit 0")
}

func TestAGatewayBehindAShellStillDrains(t *testing.T) {
	c := runScript(t, `sh -c 'trap "sleep 0.2; echo yes >drained; exit" TERM`+idle+`'; :`)
	ready(t, c.dir, 1)
	c.stop()
	equal(t, words(c.dir, "drained"), []string{"yes"})
}

func TestSignalsArePassedOn(t *testing.T) {
	c := runScript(t, "trap 'echo USR2 >got' USR2"+idle)
	ready(t, c.dir, 1)
	must(t, c.Signal(syscall.SIGUSR2))
	waitFor(t, "the signal", func() bool { return len(words(c.dir, "got")) == 1 })
}

// killedDaemon has another process supervise script, and kills that process once the gateway is up.
func killedDaemon(t *testing.T, script string) (opts ChildOptions, pid int) {
	dir := t.TempDir()
	daemon := startRole(t, "supervise", dir, script)
	pid = ready(t, dir, 1)
	must(t, daemon.Process.Kill())
	_ = daemon.Wait()
	return childOptions(dir, script), pid
}

func TestAKilledDaemonsGatewayIsAdopted(t *testing.T) {
	opts, pid := killedDaemon(t, "trap 'echo still here' USR2"+idle)
	before, _ := NewChild(opts).State(t.Context())
	c := runChild(t, opts)
	<-c.Changed()
	if s := c.state(); s.PID != pid || s.StartID != before.StartID || s.StartID == "" {
		t.Fatalf("gateway %d became %+v", pid, s)
	}
	must(t, c.Signal(syscall.SIGUSR2))
	waitFor(t, "its output", func() bool { return slices.Contains(c.LastLines(t.Context(), time.Time{}, 5), "still here") })
	must(t, c.Restart(t.Context(), "one"))
	ready(t, c.dir, 2)
	if !gone(pid) {
		t.Error("two gateways run")
	}
}

func TestARestartSurvivesTheDaemon(t *testing.T) {
	opts, pid := killedDaemon(t, ":"+idle)
	must(t, NewChild(opts).Restart(t.Context(), "one")) // recorded, and never acted on
	c := runChild(t, opts)
	ready(t, c.dir, 2)
	if !gone(pid) {
		t.Error("two gateways run")
	}
}

func TestWhatAnUnwatchedDeathLeftIsEnded(t *testing.T) {
	if !exists("/proc/self/environ") {
		t.Skip("needs /proc")
	}
	opts, pid := killedDaemon(t, "sleep 600 & echo $! >>workers"+idle)
	must(t, syscall.Kill(pid, syscall.SIGKILL))
	waitFor(t, "the death", func() bool { return gone(pid) })
	c := runChild(t, opts)
	ready(t, c.dir, 2)
	if worker, _ := strconv.Atoi(words(c.dir, "workers")[0]); !gone(worker) {
		t.Error("the old worker still runs")
	}
}

func TestAStrangerWithTheRecordedPidIsLeftAlone(t *testing.T) {
	stranger := exec.Command("sleep", "600")
	stranger.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	must(t, stranger.Start())
	t.Cleanup(func() { _ = stranger.Process.Kill(); _ = stranger.Wait() })
	earlier, err := ancestry.Identify(stranger.Process.Pid)
	must(t, err)
	earlier.StartTicks--
	opts := childOptions(t.TempDir(), ":"+idle)
	must(t, childState{Process: earlier, Stopping: true}.save(filepath.Join(opts.StateDir, "child.json")))
	c := runChild(t, opts)
	ready(t, c.dir, 1)
	c.stop()
	if gone(earlier.PID) {
		t.Error("the stranger was ended")
	}
}

func TestNoGatewayRunsUnrecorded(t *testing.T) {
	opts := childOptions(t.TempDir(), "touch ran")
	_, err := startGateway(opts, nil, func(record.Process) error { return syscall.ENOSPC })
	if err == nil || exists(filepath.Join(opts.Dir, "ran")) {
		t.Errorf("the gateway ran: %v", err)
	}
}

func TestLogRotatesUnderAnOpenWriter(t *testing.T) {
	log := childLog{filepath.Join(t.TempDir(), "gateway.log"), 100}
	file := log.open()
	defer file.Close()
	for i := range 5 {
		fmt.Fprintf(file, "%d%s\n", i, strings.Repeat(".", 100))
		log.rotate()
	}
	fmt.Fprintln(file, "latest")
	log.rotate()
	var firsts string
	files, _ := filepath.Glob(log.path + "*")
	for _, path := range files {
		firsts += words(path, "")[0][:1]
	}
	equal(t, firsts, "l432")
	equal(t, log.lastLines(time.Time{}, 2), []string{"4" + strings.Repeat(".", 100), "latest"})
}

func TestLastLinesLeaveOutEarlierGateways(t *testing.T) {
	log := childLog{filepath.Join(t.TempDir(), "gateway.log"), maxLogSize}
	run := func(line string) {
		file := log.open()
		fmt.Fprint(file, line) // with no newline, as after a kill
		file.Close()
	}
	run("old")
	since := time.Now()
	run("first try")
	run("second try")
	equal(t, log.lastLines(since, 9), []string{"first try", "second try"})
	equal(t, log.lastLines(time.Now().Add(time.Hour), 9), nil)
	if got := log.lastLines(time.Time{}, 3); len(got) != 3 || got[0] != "first try" || !strings.HasPrefix(got[1], startLine) {
		t.Errorf("nothing shows where the second gateway begins in %q", got)
	}
}

// BenchmarkRespawn times a kill until the next gateway's process exists.
func BenchmarkRespawn(b *testing.B) {
	c := runScript(b, "sleep 600 & exec sleep 600")
	<-c.Changed()
	for b.Loop() {
		c.mu.Lock()
		c.deaths = 0
		c.mu.Unlock()
		old := c.state()
		must(b, c.Kill(b.Context()))
		for s := old; s.StartID == old.StartID; s = c.state() {
			<-c.Changed()
		}
	}
}
