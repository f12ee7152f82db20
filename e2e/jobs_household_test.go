package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/audit"
	"github.com/clawsup/clawsup/internal/record"
)

func TestAJobsContentGoesToItsOwnRecipientsAndItsFailureToTheOwner(t *testing.T) {
	t.Parallel()
	h, family := newJobsHome(t), newWebhook(t)
	const script = `echo ran >>runs; test ! -e broken &&
		printf '\357\273\277Sun {date}\r\nkey %s\r\n' "$API_KEY" >$CLAWSUP_DATE-$$.md && echo done`
	h.setJobs(family.toml("Family"), jobEntry("brief", script, `notify = ["family"]`, `message = "For {date}: {output}\n{file}"`,
		`expect.file = "{date}-*.md"`, `env.API_KEY = "hunter2-hunter2"`))
	h.run("config", "check").exits(0).says(`"Family" gets only what jobs send`)

	family.failWith.Store(http.StatusBadGateway)
	h.runExpecting(record.VerdictOK, "", "brief")
	family.failWith.Store(0)
	h.run("notify", "retry").exits(0)
	want := "For " + time.Now().Format(time.DateOnly) + ": done\nSun {date}\nkey [secret]"
	if got := family.once(t, "For ").Text; !strings.HasSuffix(got, want) || len(h.linesOf("runs")) != 1 {
		t.Errorf("after %d runs the family got %q", len(h.linesOf("runs")), got)
	}

	writeFile(t, h.path("broken"), "")
	h.runExpecting(record.VerdictFailed, record.CauseExitCode, "brief")
	h.hook.once(t, "brief failed at ")
	if owner, others := len(h.hook.containing("")), len(family.containing("")); owner != 1 || others != 1 {
		t.Errorf("the owner has had %d messages, and the family %d", owner, others)
	}
}

func TestContentPastTheLimitIsRefusedAndTheOwnerIsTold(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t, jobEntry("dump", "seq 100000", `message = "{output}"`))
	if run := h.runExpecting(record.VerdictOK, "", "dump"); run.Delivery != record.DeliveryFailed {
		t.Errorf("its delivery is %s", run.Delivery)
	}
	wantText(t, "the alert", h.hook.once(t, "").Text, "A message from dump was not delivered", "256 KiB")
}

func TestOnlyTheLastAttemptAlerts(t *testing.T) {
	t.Parallel()
	const overloaded = `echo "API Error: 529 overloaded"; exit 1`
	retries := []string{"retries = 2", `retry_delay = "0.3s"`}
	h := newJobsHome(t,
		jobEntry("twin", `test $CLAWSUP_ATTEMPT = 3 || { `+overloaded+`; }`, append(retries, `message = "all done"`)...),
		jobEntry("sick", overloaded, retries...),
		jobEntry("unsafe", "exit 1", retries...))
	h.startDaemon()
	attempts := func(job string) (got string) {
		for _, run := range decode[[]record.Run](h.run("runs", job, "--json").exits(0)) {
			got = fmt.Sprint(run.Attempt, " ", run.Verdict, ", ", got)
		}
		return got
	}
	h.runExpecting(record.VerdictOK, "", "twin")
	h.runExpecting(record.VerdictFailed, record.CauseTransient, "sick")
	h.runExpecting(record.VerdictFailed, record.CauseExitCode, "unsafe")
	got := attempts("twin") + attempts("sick") + attempts("unsafe")
	if got != "1 failed, 2 failed, 3 ok, 1 failed, 2 failed, 3 failed, 1 failed, " {
		t.Errorf("the attempts were %s", got)
	}
	h.wantOneAlert("overloaded", "the last of 3 attempts")
	h.hook.once(t, "all done")
}

func TestARetryThatNeverComesLeavesItsFailureToBeTold(t *testing.T) {
	t.Parallel()
	for how, end := range map[string]func(*process){"stopped": func(p *process) { p.stop() }, "killed": (*process).kill} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			h := newJobsHome(t, jobEntry("sick", "exit 1", "retries = 1", `retry_delay = "1h"`, `retry_on = ["exit_code"]`))
			h.startDaemon()
			waiting := h.start(h.path("run.out"), h.bin, "run", "sick")
			h.awaitRuns("sick", record.VerdictFailed, 1)
			h.run("status").exits(0).says("next attempt")
			h.awaitJobIncidents()
			end(waiting)
			h.wantOneAlert("sick failed at ")
		})
	}
}

func TestAcknowledgedProblemsAreListedAndQuiet(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t)
	h.run("ack", "brief").exits(1).says("no open problem")
	h.runExpecting(record.VerdictFailed, record.CauseExitCode, "brief", "--", "false")
	h.run("ack", "brief", "--for", "0s").exits(2)
	h.run("ack", "Brief").exits(0).says("Acknowledged: brief failed at ")
	h.startDaemon()
	h.run("incidents").exits(0).says("acknowledged")
	wantText(t, "the page", h.get("/"), "Nothing new is wrong", "You have acknowledged 1 problem.")
	if report := decode[audit.Report](h.run("audit", "--json")); strings.Contains(fmt.Sprint(report.Findings), "brief") {
		t.Errorf("the audit still asks for the owner: %+v", report.Findings)
	}

	h.runExpecting(record.VerdictFailed, record.CauseAuth, "brief", "--", "sh", "-c", "echo Not logged in; exit 1")
	h.hook.await(t, "login or key was refused")
	wantText(t, "the page", h.get("/"), "brief is not working")
	h.run("ack", h.failedRunIncident().ID, "--for", "0.5s").exits(0)
	h.hook.await(t, "the time for which you dismissed it is up.")
}

func TestARetiredJobLeavesEverythingButItsRuns(t *testing.T) {
	t.Parallel()
	kept := jobEntry("kept-job", "exit 1")
	h := newJobsHome(t, kept, jobEntry("removed-job", "exit 1"), jobEntry("parked-job", "exit 1"))
	h.startDaemon()
	for _, job := range []string{"kept-job", "removed-job", "parked-job", "loose-job"} {
		h.runExpecting(record.VerdictFailed, record.CauseExitCode, job, "--", "false")
		h.hook.await(t, job+" failed")
	}
	h.run("audit")
	h.run("forget", "kept-job").exits(3).says("still in config.toml")
	h.run("forget", "no-job").exits(1).says("no job")
	h.run("forget", "Loose-Job").exits(0)
	h.setJobs(kept, jobEntry("parked-job", "exit 1", "enabled = false", `schedule = "@every 1s"`))
	h.awaitJobIncidents("run_failed kept-job open", "run_failed removed-job resolved",
		"run_failed parked-job resolved", "run_failed loose-job resolved")

	h.run("status").says("parked")
	for what, text := range map[string]string{
		"status": h.run("status", "--json").stdout, "page": h.get("/"), "metrics": h.get("/metrics"),
		"audit": h.run("audit", "--json").stdout,
	} {
		if strings.Contains(text, "removed-job") || strings.Contains(text, "loose-job") || !strings.Contains(text, "kept-job") {
			t.Errorf("the %s has the wrong jobs:\n%s", what, text)
		}
	}
	h.run("runs").says("removed-job", "loose-job")
	if ends := h.hook.ofKind(record.KindRecovery); len(ends) > 0 {
		t.Errorf("the owner was told that a job works again: %+v", ends)
	}
	h.runExpecting(record.VerdictFailed, record.CauseExitCode, "loose-job", "--", "false")
	waitFor(t, "a new run to bring the job back", func() bool { return len(h.hook.containing("loose-job failed")) == 2 })
}

func TestARetryThatIsSkippedLeavesItsFailureToBeTold(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t, jobEntry("sick", "exit 1", "retries = 1", `retry_delay = "3s"`, `retry_on = ["any"]`, `lock = "agent"`))
	waiting := h.start(h.path("run.out"), h.bin, "run", "sick")
	h.awaitRuns("sick", record.VerdictFailed, 1)
	must(t, waiting.cmd.Process.Signal(syscall.SIGSTOP))
	h.start(h.path("lock.out"), h.bin, "lock", "agent", "--", "sh", "-c", gated("holder"))
	h.awaitGated("holder")
	must(t, waiting.cmd.Process.Signal(syscall.SIGCONT))
	if code := waiting.wait(); code != 1 {
		t.Errorf("it exited %d", code)
	}
	h.wantOneAlert("sick failed at ")
}
