package e2e

import (
	"database/sql"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/record"
)

// A wrapped command behaves as it did unwrapped.

func (h jobsHome) shell(script string) result {
	h.t.Helper()
	return h.exec("/bin/sh", "-c", script)
}

func TestStdinReachesTheJob(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t, jobEntry("scheduled", "cat >>read; echo >>ended", everySecond))
	writeFile(t, h.path("data", "notes"), "precious")
	h.shell(`tar c data | clawsup run backup --expect-file b.gz -- sh -c 'gzip > b.gz'`).exits(0)
	h.shell("tar xzOf b.gz").exits(0).says("precious")
	h.shell(`true | clawsup run backup --expect-file c.gz -- sh -c 'gzip > c.gz'`).exits(1).says("zero_work", "is empty")

	h.startDaemon()
	h.awaitRuns("scheduled", record.VerdictOK, 1)
	if read := readFile(t, h.path("read")); read != "" {
		t.Errorf("the daemon's job read %q", read)
	}
}

func TestJobCanReadItsTerminal(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("it uses the script of util-linux")
	}
	needProgram(t, "script")
	h := newJobsHome(t)
	h.writeProgram("ask", "#!/bin/sh\nread -r first; read -r second </dev/tty; echo \"got $first $second\"\n")
	h.shell(`printf 'one\ntwo\n' | script -qec 'clawsup run ask --timeout 20s -- ./ask' /dev/null`).exits(0).says("got one two")

	h.writeProgram("loop", "#!/bin/bash\nfor i in 1 2; do clawsup run slow -- sh -c '"+gated("slow")+"'; echo next; done\n")
	ctrlC := `(until [ -e slow.began ]; do sleep 0.05; done; printf '\003') | script -qec ./loop /dev/null`
	if r := h.shell(ctrlC).says("cancelled"); strings.Contains(r.stdout, "next") {
		t.Errorf("Ctrl-C did not stop the script: %v", r)
	}
}

func TestChildInTheBackgroundLivesOnAndPrints(t *testing.T) {
	t.Parallel()
	child := func(name string) string {
		return fmt.Sprintf("[ -e %[1]s.began ] || (%[2]s; echo late out; echo late err >&2; echo >>%[1]s.printed) &", name, gated(name))
	}
	h := newJobsHome(t, jobEntry("scheduled", child("scheduled"), `schedule = "@every 2s"`))
	if code := h.start(h.path("cron.out"), h.bin, "run", "asked", "--", "/bin/sh", "-c", child("asked")).wait(); code != 0 {
		t.Fatalf("it exited %d", code)
	}
	h.startDaemon()
	h.awaitRuns("scheduled", record.VerdictOK, 2)
	h.run("guard", "asked").exits(0)
	for _, name := range []string{"asked", "scheduled"} {
		pid := h.awaitGated(name)
		writeFile(t, h.path(name+".go"), "")
		waitFor(t, fmt.Sprintf("the child of %s (%d) to print", name, pid), func() bool { return len(h.linesOf(name+".printed")) > 0 })
	}
	waitFor(t, "its words to arrive", func() bool { return readFile(t, h.path("cron.out")) == "late out\nlate err\n" })
}

func TestJobWithNoTimeoutIsToldOfAndNotKilled(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t, jobEntry("sick", gated("sick")), jobEntry("twin", gated("twin"), "timeout = '2h'"))
	wrapper := h.start(h.path("sick.out"), h.bin, "run", "sick")
	h.start(h.path("twin.out"), h.bin, "run", "twin")
	pid := h.awaitGated("sick")
	h.awaitGated("twin")
	if answer := decode[struct{ Holder ancestry.Holder }](h.run("guard", "sick", "--json").exits(75)); answer.Holder.Limit != 0 {
		t.Errorf("it is given %s", answer.Holder.Limit)
	}
	db, err := sql.Open("sqlite", "file:"+h.database()+"?_pragma=busy_timeout(30000)")
	must(t, err)
	defer db.Close()
	_, err = db.Exec("UPDATE runs SET body = json_set(body, '$.started_at', ?)", time.Now().Add(-45*time.Minute).Format(time.RFC3339))
	must(t, err)
	h.runExpecting(record.VerdictSkipped, record.CauseOverlap, "sick") // with no daemon, the next run notices
	h.awaitJobIncidents("job_overrun sick open")
	h.wantOneAlert("has lasted over 30m", "lets it run")
	if hasEnded(pid) {
		t.Fatal("it was killed")
	}
	writeFile(t, h.path("sick.go"), "")
	if code := wrapper.wait(); code != 0 {
		t.Errorf("it exited %d", code)
	}
	h.awaitJobIncidents("job_overrun sick resolved")
}

// startPiped starts `clawsup run` with its stdout on a pipe that nobody reads yet.
func (h jobsHome) startPiped(args ...string) (stdout *os.File, wait func() error) {
	stdout, inlet, err := os.Pipe()
	must(h.t, err)
	defer inlet.Close()
	cmd := h.command(h.t.Context(), h.bin, append([]string{"run"}, args...)...)
	cmd.Stdout = inlet
	must(h.t, cmd.Start())
	h.t.Cleanup(func() { stdout.Close() })
	return stdout, cmd.Wait
}

func TestStalledReaderHoldsNeitherLockNorVerdict(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t)
	_, wait := h.startPiped("sick", "--timeout", "1s", "--", "yes")
	h.awaitRuns("sick", record.VerdictTimeout, 1)
	h.run("guard", "sick").exits(0)
	if wait() == nil {
		t.Error("it exited 0")
	}

	const size = 100_000 // more than one pipe holds, and less than two
	stdout, wait := h.startPiped("twin", "--timeout", "1m", "--", "head", "-c", fmt.Sprint(size), "/dev/zero")
	h.awaitRuns("twin", record.VerdictOK, 1)
	h.run("guard", "twin").exits(0)
	if all, err := io.ReadAll(stdout); len(all) != size || err != nil || wait() != nil {
		t.Errorf("the slow reader got %d bytes, %v", len(all), err)
	}
}

func TestOutputGoesWhereItWouldHaveGone(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t)
	h.shell("clawsup run endless -- yes | head -n 1").exits(0).says("y\n", "signal")
	h.shell("clawsup run dump --expect-file dump.sql -- seq 100000 >dump.sql && tail -n 1 dump.sql").exits(0).says("100000")
	for range 2 { // the second time, with the same bytes
		h.shell("clawsup run piped --expect-file sorted -- seq 1000 | sort -r >sorted").exits(0)
	}
	h.awaitRuns("piped", record.VerdictOK, 2)
	h.shell("clawsup run piped --expect-file sorted -- seq 1000 | grep x >sorted").says("zero_work")
	if !isMissing("/dev/full") {
		h.shell("clawsup run dump -- echo rows >/dev/full").exits(1).says("failed", "no space left")
		h.shell("clawsup run noisy -- sh -c 'echo aside >&2' 2>/dev/full").exits(0)
	}
	h.writeProgram("both", "for i in $(seq 200); do echo out $i; echo err $i >&2; done\n") // with no #! line, which cron's shell allows
	if wrapped, bare := h.shell("clawsup run both -- ./both 2>&1").exits(0), h.shell("./both 2>&1"); wrapped.stdout != bare.stdout {
		t.Errorf("the lines are out of order: %.200q", wrapped.stdout)
	}
}

func TestSignalsReachTheJobAsTheyAre(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t)
	script := "trap 'echo usr1 >>got' USR1; trap 'echo hup >>got' HUP; " + gated("job") + "; echo cleaned >>got"
	wrapper := h.start(h.path("job.out"), h.bin, "run", "job", "--", "/bin/sh", "-c", script)
	h.awaitGated("job")
	for i, signal := range []syscall.Signal{syscall.SIGUSR1, syscall.SIGHUP} {
		must(t, wrapper.cmd.Process.Signal(signal))
		waitFor(t, "the job to get "+signal.String(), func() bool { return len(h.linesOf("got")) > i })
	}
	writeFile(t, h.path("job.go"), "")
	if code, got := wrapper.wait(), strings.Join(h.linesOf("got"), " "); code != 1 || got != "usr1 hup cleaned" {
		t.Errorf("it exited %d after %q", code, got)
	}
	h.awaitRuns("job", record.VerdictInterrupted, 1)
}

func TestKilledWrapperLeavesNothingToOverlap(t *testing.T) {
	t.Parallel()
	needProgram(t, "timeout")
	for _, verb := range []string{"run", "lock"} {
		h := newJobsHome(t)
		wrapper := h.start(h.path("job.out"), h.bin, verb, "job", "--", "/bin/sh", "-c", `timeout 1h sh -c "$0"; true`, gated("job"))
		pid := h.awaitGated("job")
		wrapper.kill()
		waitFor(t, "the lock to be free", func() bool { return h.run("guard", "job").code == 0 })
		if !hasEnded(pid) {
			t.Errorf("the work of `clawsup %s` goes on without its lock", verb)
		}
	}
}

func TestBusyStoreNeitherChangesNorLosesAVerdict(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t)
	early := h.start(h.path("cron.out"), h.bin, "run", "twin", "--", "/bin/sh", "-c", gated("twin"))
	h.awaitGated("twin")
	h.awaitRuns("twin", record.VerdictRunning, 1)
	release := h.lockStore()
	writeFile(t, h.path("twin.go"), "")
	const crowd = 20
	var others []*process
	for i := range crowd {
		others = append(others, h.start(h.path("cron.out"), h.bin, "run", fmt.Sprint("crowd-", i), "--", "true"))
	}
	others = append(others, h.start(h.path("sick.out"), h.bin, "run", "sick", "--", "false"))
	waitFor(t, "the verdicts, with the store still locked", func() bool {
		judged := 0
		for _, job := range decode[record.Status](h.run("status", "--json")).Jobs {
			if job.Verdict == record.VerdictOK || job.Name == "sick" && job.Verdict == record.VerdictFailed {
				judged++
			}
		}
		return judged == crowd+2
	})
	if code := early.wait(); code != 0 { // a good run does not wait for the store
		t.Errorf("it exited %d", code)
	}
	release()
	for _, p := range others {
		p.wait()
	}
	h.awaitJobIncidents("run_failed sick open")
	h.wantOneAlert("exited 1")
	runs := decode[[]record.Run](h.run("runs", "--json").exits(0))
	if mail := readFile(t, h.path("cron.out")); len(runs) != crowd+2 || len(h.runsWith("twin", record.VerdictOK)) != 1 || mail != "" {
		t.Errorf("%d runs are recorded, and cron would mail %q", len(runs), mail)
	}
}

func TestBusyStoreIsNoAlarmWhileTheJournalBridgesIt(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t)
	h.startDaemon()
	release := h.lockStore()
	wrapper := h.start(h.path("cron.out"), h.bin, "run", "twin", "--", "/bin/sh", "-c", gated("twin"))
	h.awaitGated("twin")
	writeFile(t, h.path("twin.go"), "")
	// By its verdict the wrapper has waited for the store twice, and by the answer to `runs` so has the daemon.
	waitFor(t, "the verdict", func() bool { return h.jobStatus("twin").Verdict == record.VerdictOK })
	h.awaitRuns("twin", record.VerdictOK, 1)
	release()
	if code := wrapper.wait(); code != 0 {
		t.Errorf("it exited %d", code)
	}
	h.hook.never(t, "Next: ")
}
