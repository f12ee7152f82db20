package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

const everySecond = `schedule = "@every 1s"`

func (h jobsHome) jobStatus(name string) (job record.JobStatus) {
	h.t.Helper()
	for _, j := range decode[record.Status](h.run("status", "--json").exits(0)).Jobs {
		if j.Name == name {
			return j
		}
	}
	return job
}

func TestEverySlotLeavesOneRecordAcrossSleep(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t, jobEntry("sick", `echo "$CLAWSUP_RUN" >>ran`, everySecond, `grace = "2s"`), jobEntry("twin", "true", everySecond))
	daemon := h.startDaemon()
	h.awaitRuns("sick", record.VerdictOK, 1)
	must(t, daemon.cmd.Process.Signal(syscall.SIGSTOP))
	time.Sleep(5 * time.Second) // the sleep that is being tested
	must(t, daemon.cmd.Process.Signal(syscall.SIGCONT))
	h.awaitJobIncidents("task_missed sick resolved")
	if status := h.jobStatus("twin"); status.Verdict == "" || time.Until(status.NextAt) > time.Second || status.NextAt.IsZero() {
		t.Errorf("the status has %+v", status)
	}

	slots, ok := map[time.Time]bool{}, h.awaitRuns("sick", record.VerdictOK, 2)
	waitFor(t, "a record of each slot", func() bool {
		clear(slots)
		for _, r := range decode[[]record.Run](h.run("runs", "sick", "--limit", "0", "--json").exits(0)) {
			if slots[r.Slot.UTC()] || !r.Verdict.Started() && r.Detail == "" {
				t.Fatalf("a second record, or one with no reason: %+v", r)
			}
			slots[r.Slot.UTC()] = true
		}
		for slot := ok[len(ok)-1].Slot; slot.Before(ok[0].Slot); slot = slot.Add(time.Second) {
			if !slots[slot.UTC()] {
				return false
			}
		}
		return true
	})
	ran := h.linesOf("ran")
	for _, missed := range h.awaitRuns("sick", record.VerdictMissed, 1) {
		if slices.Contains(ran, missed.ID) {
			t.Errorf("a missed slot was run: %+v", missed)
		}
	}
	if len(slices.Compact(slices.Sorted(slices.Values(ran)))) != len(ran) {
		t.Errorf("a slot ran twice: %q", ran)
	}
}

func TestConfigChangeKeepsARunningJob(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t, jobEntry("long", gated("long"), everySecond))
	h.startDaemon()
	h.awaitGated("long")
	h.setJobs(jobEntry("added", "true", everySecond))
	h.awaitRuns("added", record.VerdictOK, 1)

	h.setJobs(jobEntry("added", "true", `schedule = "0 0 30 2 *"`))
	h.run("config", "check").exits(2).says("line ", "never comes")
	h.hook.await(t, "never comes")
	h.awaitRuns("added", record.VerdictOK, len(h.runsWith("added", record.VerdictOK))+2) // by the old config

	writeFile(t, h.path("long.go"), "")
	if runs := h.awaitRuns("long", record.VerdictOK, 1); len(runs) != 1 || len(h.linesOf("long.began")) != 1 {
		t.Errorf("got %+v", runs)
	}
	h.awaitJobIncidents()
}

// wantJobSurvived checks that the gated job "long", with this pid, is on its first run still, and that it ends well and is announced.
func (h jobsHome) wantJobSurvived(pid int) {
	h.t.Helper()
	first := h.awaitRuns("long", record.VerdictRunning, 1)
	if hasEnded(pid) || len(h.linesOf("long.began")) != 1 || !h.jobStatus("long").Running {
		h.t.Fatalf("the job did not survive: %q", h.linesOf("long.began"))
	}
	writeFile(h.t, h.path("long.go"), "")
	h.hook.await(h.t, first[len(first)-1].ID)
	ok := h.runsWith("long", record.VerdictOK)
	if ok[len(ok)-1].ID != first[len(first)-1].ID || !strings.Contains(readFile(h.t, ok[len(ok)-1].Log), "last words") {
		h.t.Errorf("got %+v", ok)
	}
	h.awaitJobIncidents()
}

func longJob() string {
	return jobEntry("long", gated("long")+"; echo last words", `schedule = "@every 2s"`, "announce = true")
}

func TestJobOutlivesAKilledDaemon(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t, longJob())
	daemon := h.startDaemon()
	pid := h.awaitGated("long")
	daemon.kill()
	h.startDaemon().stop()
	h.startDaemon()
	h.wantJobSurvived(pid)
}

func TestJobOutlivesARestartOfTheDaemonsOwnGateway(t *testing.T) {
	s := openSite(t, "child", longJob())
	h := jobsHome{s.home, s.hook}
	pid := h.awaitGated("long")
	s.restart("under a job").exits(0)
	s.wantBoots(2)
	h.wantJobSurvived(pid)
}

func TestJobOutlivesRestartsAndAnUpgradeUnderSystemd(t *testing.T) {
	t.Parallel()
	if !inSystemd(t) {
		return
	}
	h := jobsHome{newHome(t), newWebhook(t)}
	g := newStandin(h.home)
	g.install()
	h.configure(h.hook.toml("ops"), longJob())
	daemons := []int{h.installService().Status.Daemon.PID}
	pid := h.awaitGated("long")

	systemctl(t, "restart", gatewayUnit)
	systemctl(t, "restart", "clawsup")
	daemons = append(daemons, decode[record.Status](h.run("status", "--json").exits(0)).Daemon.PID)
	h.withProgramAt(h.path("new", "clawsup")).installService()
	if !hasEnded(daemons[0]) || !hasEnded(daemons[1]) {
		t.Fatalf("the daemons %d were not replaced", daemons)
	}
	h.wantJobSurvived(pid)
}
