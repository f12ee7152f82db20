package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// The ways in which unattended jobs fail with a healthy log, each beside a twin that does not.

func TestJobThatWasNeverInstalled(t *testing.T) {
	t.Parallel()
	watched := []string{`schedule = "@every 1s"`, "external = true", `grace = "5s"`}
	h := newJobsHome(t, jobEntry("sick", "touch sick.ran", watched...), jobEntry("twin", "", watched...))
	h.start(h.path("cron.out"), "/bin/sh", "-c", "trap exit TERM; while :; do clawsup run twin -- sleep 0.5; done")
	h.awaitRuns("twin", record.VerdictOK, 1)
	h.startDaemon()

	if missed := h.awaitRuns("sick", record.VerdictMissed, 3); missed[0].Cause != record.CauseNotStarted || !isMissing(h.path("sick.ran")) {
		t.Errorf("an external job is only watched: %+v", missed[0])
	}
	h.awaitJobIncidents("task_missed sick open")
	h.wantOneAlert("Nothing started it")
}

func TestCLIThatIsNotLoggedIn(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t)
	h.startDaemon()
	h.writeProgram("claude", `#!/bin/sh
if [ -e "$1" ]; then
	echo '{"type":"result","subtype":"success","is_error":false,"num_turns":4,"result":"Three users saw: Not logged in"}'
else
	echo '{"type":"result","subtype":"success","is_error":true,"num_turns":1,"result":"Not logged in · Please run /login"}'
fi`)
	writeFile(t, h.path("twin.login"), "")

	if twin := h.runExpecting(record.VerdictOK, "", "twin", "--expect-json", "--", "./claude", "twin.login"); twin.Unverified {
		t.Error("a usable result is evidence")
	}
	for range 3 {
		h.runExpecting(record.VerdictZeroWork, record.CauseAuth, "sick", "--expect-json", "--", "./claude", "sick.login")
	}
	h.runExpecting(record.VerdictZeroWork, record.CauseAuth, "sick", "--min-duration", "10m", "--", "./claude", "sick.login")
	h.awaitJobIncidents("zero_work sick open")
	h.wantOneAlert("Not logged in", "Log in again")
	h.run("runs").exits(0).says("VERDICT", "DURATION", "CAUSE", "DELIVERY", "zero_work", "auth")
	h.run("logs", "sick").exits(0).says("Please run /login")

	writeFile(t, h.path("sick.login"), "")
	h.runExpecting(record.VerdictOK, "", "sick", "--expect-json", "--", "./claude", "sick.login")
	h.awaitJobIncidents("zero_work sick resolved")
}

func TestTimeoutThatExitsZero(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t)
	h.writeProgram("work", `#!/bin/sh
trap 'exit 0' TERM
echo done >"$1.md"
perl -MPOSIX -e 'setsid; $SIG{TERM} = "IGNORE"; open F, ">$ARGV[0].pid"; print F $$; close F; sleep $ARGV[1]' "$1" "$2" &
wait`)
	needProgram(t, "perl")
	h.runExpecting(record.VerdictOK, "", "twin", "--timeout", "1m", "--expect-file", "twin.md", "--", "./work", "twin", "0")
	run := h.runExpecting(record.VerdictTimeout, "", "sick", "--timeout", "3s", "--expect-file", "sick.md", "--", "./work", "sick", "120")
	pid, err := strconv.Atoi(readFile(t, h.path("sick.pid")))
	must(t, err)
	if *run.ExitCode != 0 || !hasEnded(pid) {
		t.Errorf("it exited %d, and its daemonised child has ended: %t", *run.ExitCode, hasEnded(pid))
	}
	// There is no daemon: the wrapper raises and sends by itself.
	h.awaitJobIncidents("run_failed sick open")
	h.wantOneAlert("timeout")
}

func TestStaleLockWithARecycledPID(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t)
	holder := h.start(h.path("holder.out"), h.bin, "lock", "agent", "--", "/bin/sh", "-c", gated("holder"))
	command := h.awaitGated("holder")
	h.run("guard", "agent").exits(75).says(fmt.Sprintf("by sh (pid %d) for ", holder.pid()))
	h.runExpecting(record.VerdictSkipped, record.CauseLockHeld, "brief", "--lock", "agent", "--", "true")

	holder.kill()
	waitFor(t, "the holder's command to end with it", func() bool { return hasEnded(command) })
	stranger := h.start(h.path("stranger.out"), "sleep", "600")
	file := filepath.Join(h.dir, "locks", "agent.lock")
	left := readFile(t, file)
	recycled := regexp.MustCompile(`"pid":\d+`).ReplaceAllString(left, fmt.Sprintf(`"pid":%d`, stranger.pid()))
	if recycled == left {
		t.Fatalf("the crash left no pid behind: %q", left)
	}
	writeFile(t, file, recycled)
	h.run("guard", "agent").exits(0)
	h.runExpecting(record.VerdictOK, "", "brief", "--lock", "agent", "--", "true")

	pidFile := h.path("script.pid")
	writeFile(t, pidFile, fmt.Sprintln(stranger.pid()))
	h.run("guard", "--pidfile", pidFile).exits(75).says("sleep", strconv.Itoa(stranger.pid()))
	h.run("guard", "--pidfile", pidFile, "--max-age", "1ms").exits(0)
	must(t, os.Chtimes(pidFile, time.Time{}, time.Now().Add(-time.Hour)))
	h.run("guard", "--pidfile", pidFile).exits(0)
	if stranger.exited() {
		t.Error("the process that took the pid over was ended")
	}
	h.awaitJobIncidents()
}

func TestGuardAdmitsItsOwnGrandchild(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t)
	h.writeProgram("nest", fmt.Sprintf(`#!/bin/sh
if [ "$1" -gt 0 ]; then
	env -i HOME=%q ./nest $(($1 - 1)) || exit
else
	%[2]s guard agent && %[2]s lock agent -- %[2]s run inner --lock agent -- echo admitted
fi`, h.userHome, h.bin))
	h.run("lock", "agent", "--", "./nest", "5").exits(0).says("admitted")
	h.run("run", "outer", "--lock", "agent", "--", "./nest", "5").exits(0).says("admitted")
	h.run("lock", "agent", "--", "/bin/sh", "-c", "exit 7").exits(7)

	h.start(h.path("holder.out"), h.bin, "run", "holder", "--lock", "agent", "--", "/bin/sh", "-c", gated("holder"))
	h.awaitGated("holder")
	h.exec(h.path("nest"), "5").exits(75).says(`held by job "holder"`)
	h.run("lock", "agent", "--", "touch", "entered").exits(75)
	h.run("guard", "another").exits(0)
	if !isMissing(h.path("entered")) {
		t.Error("a stranger ran under the lock")
	}
	h.awaitJobIncidents()
}

func TestOptionalJobIsSkippedWhenItWouldDelayAScheduledOne(t *testing.T) {
	t.Parallel()
	due := func(lock string, in time.Duration) string {
		schedule := time.Now().Add(in).UTC().Format("4 15 * * *")
		return jobEntry("brief-"+lock, "true", fmt.Sprintf("lock = %q\ntimezone = 'UTC'\nschedule = %q", lock, schedule))
	}
	filler := func(name, lock string) string {
		return jobEntry(name, "touch "+name+".ran", fmt.Sprintf("lock = %q\noptional = true\ntimeout = '30m'", lock))
	}
	h := newJobsHome(t, due("near", 17*time.Minute), due("far", 25*time.Minute), filler("sick", "near"), filler("twin", "far"))
	h.runExpecting(record.VerdictSkipped, record.CauseBlackout, "twin") // with no history it may need its whole timeout

	st, err := store.Open(t.Context(), h.database())
	must(t, err)
	defer st.Close()
	for _, job := range []string{"sick", "twin"} {
		must(t, st.Update(t.Context(), func(tx *store.Tx) error {
			_, err := tx.AddRun(record.Run{ID: job, Job: job, Source: record.SourceClawsup, Verdict: record.VerdictOK,
				StartedAt: time.Now().Add(-time.Hour), DurationSeconds: 13 * 60})
			return err
		}))
	}
	h.runExpecting(record.VerdictOK, "", "twin")
	run := h.runExpecting(record.VerdictSkipped, record.CauseBlackout, "sick")
	if !strings.Contains(run.Detail, "18m") || !isMissing(h.path("sick.ran")) {
		t.Errorf("got %+v", run)
	}
	h.awaitJobIncidents()
}

func TestSlotIsMissedWhileAnotherProcessHoldsItsLock(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t, jobEntry("sick", "true", everySecond, `lock = "agent"`), jobEntry("twin", "true", everySecond))
	h.start(h.path("filler.out"), h.bin, "lock", "agent", "--", "/bin/sh", "-c", gated("filler"))
	h.awaitGated("filler")
	h.startDaemon()
	h.awaitRuns("twin", record.VerdictOK, 1)
	skipped := h.awaitRuns("sick", record.VerdictSkipped, 2)
	if !slices.ContainsFunc(skipped, func(r record.Run) bool { return r.Cause == record.CauseLockHeld }) {
		t.Errorf("got %+v", skipped)
	}
	h.awaitJobIncidents("task_missed sick open")
	h.wantOneAlert(`Lock "agent" is held by sh`)
	writeFile(t, h.path("filler.go"), "")
	h.awaitJobIncidents("task_missed sick resolved")
}

// withNotifierThatNeedsNode gives h launchd's PATH, and a channel whose interpreter is elsewhere.
func (h jobsHome) withNotifierThatNeedsNode() {
	h.writeProgram("homebrew/brewed-node", "#!/bin/sh\nexec /bin/sh \"$@\"\n")
	h.writeProgram("notify.js", "#!/usr/bin/env brewed-node\ncat >>\"$HOME/sent\"; echo >>\"$HOME/sent\"\n")
	notifier := fmt.Sprintf("[[notify]]\nname = 'chat'\nkind = 'command'\ncommand = [%q]", h.path("notify.js"))
	h.configure(jobsOnly, h.hook.toml("ops"), notifier)
	h.env = append(h.env, "PATH=/usr/bin:/bin:/usr/sbin:/sbin")
}

func (h jobsHome) recordPATH() { writeFile(h.t, filepath.Join(h.dir, "path"), h.path("homebrew")+"\n") }

var briefs = []string{"brief-1", "brief-2", "brief-3", "brief-4"}

// writeBriefs runs four announced jobs, and returns a check that each has been
// delivered in order, and was run once, with its output as it left it.
func (h jobsHome) writeBriefs() (checkSent func(sent func() string)) {
	outputs := map[string]os.FileInfo{}
	for _, job := range briefs {
		h.runExpecting(record.VerdictOK, "", job, "--announce", "--expect-file", job+".md",
			"--", "/bin/sh", "-c", `echo "$CLAWSUP_JOB" >>ran; echo "$CLAWSUP_RUN" >"$CLAWSUP_JOB.md"`)
		var err error
		outputs[job], err = os.Stat(h.path(job + ".md"))
		must(h.t, err)
	}
	return func(sent func() string) {
		h.t.Helper()
		for _, job := range briefs {
			waitFor(h.t, job+" to be delivered", func() bool {
				return h.runsWith(job, record.VerdictOK)[0].Delivery == record.DeliveryDelivered
			})
			now, err := os.Stat(h.path(job + ".md"))
			must(h.t, err)
			id := h.runsWith(job, record.VerdictOK)[0].ID
			if !now.ModTime().Equal(outputs[job].ModTime()) || readFile(h.t, h.path(job+".md")) != id+"\n" {
				h.t.Errorf("the output of %s was touched", job)
			}
		}
		var order []string
		for _, found := range regexp.MustCompile(`Output: \S+/(brief-\d)\.md`).FindAllStringSubmatch(sent(), -1) {
			order = append(order, found[1])
		}
		if !slices.Equal(order, briefs) || !slices.Equal(h.linesOf("ran"), briefs) {
			h.t.Errorf("ran %q, and delivered %q", h.linesOf("ran"), order)
		}
	}
}

func TestNotifierWithNoNodeOnItsPATH(t *testing.T) {
	t.Parallel()
	sick, twin := newJobsHome(t), newJobsHome(t)
	sick.withNotifierThatNeedsNode()
	twin.withNotifierThatNeedsNode()
	twin.recordPATH()

	twin.writeBriefs()(func() string { return readFile(t, twin.path("sent")) })
	twin.awaitJobIncidents()

	checkSent := sick.writeBriefs()
	sick.run("run", "later", "--announce", "--", "true").exits(0).says("chat has not taken it")
	for range 5 { // past the quick retries, without the wait
		sick.run("notify", "retry").exits(1)
	}
	sick.awaitJobIncidents("notification_missing chat open")
	sick.hook.await(t, "brewed-node") // the other channel says why
	if run := sick.runsWith("brief-1", record.VerdictOK)[0]; run.Delivery == record.DeliveryDelivered || !isMissing(sick.path("sent")) {
		t.Errorf("got %+v", run)
	}
	sick.recordPATH()
	sick.run("notify", "retry").exits(0)
	checkSent(func() string { return readFile(t, sick.path("sent")) })
	sick.awaitJobIncidents("notification_missing chat resolved")
}

func TestFourBriefsOutlastTheirChannelAndTheDaemon(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t)
	h.hook.failWith.Store(503)
	daemon := h.startDaemon()
	checkSent := h.writeBriefs()
	h.hook.refused.await(t, "brief-1")
	for _, job := range briefs {
		if run := h.runsWith(job, record.VerdictOK)[0]; run.Delivery != record.DeliveryPending {
			t.Errorf("%s is %s while its channel is down", job, run.Delivery)
		}
	}
	daemon.kill()
	h.hook.failWith.Store(0)
	h.startDaemon()
	checkSent(func() (text string) {
		for _, m := range h.hook.containing("") {
			text += m.Text + "\n"
		}
		return text
	})
}
