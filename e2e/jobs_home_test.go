package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
)

// jobsHome is an account with no gateway, whose alerts go to a webhook.
type jobsHome struct {
	*home
	hook *webhook
}

func newJobsHome(t testing.TB, jobs ...string) jobsHome {
	h := jobsHome{newHome(t), newWebhook(t)}
	h.setJobs(jobs...)
	return h
}

func (h jobsHome) setJobs(jobs ...string) {
	h.configure(append([]string{jobsOnly, h.hook.toml("ops")}, jobs...)...)
}

// jobEntry returns a [[job]] that runs a shell script in $HOME. An empty script gives it no command.
func jobEntry(name, script string, keys ...string) string {
	if script != "" {
		keys = append(keys, fmt.Sprintf("command = %q", script))
	}
	return fmt.Sprintf("[[job]]\nname = %q\n%s\n", name, strings.Join(keys, "\n"))
}

// gated is a script that adds its pid to NAME.began, and runs until the test writes NAME.go or removes the account.
func gated(name string) string {
	return fmt.Sprintf(`echo $$ >>%[1]s.began; while [ ! -e %[1]s.go ] && [ -e %[1]s.began ]; do sleep 0.05; done`, name)
}

// awaitGated waits until a gated script has begun, and returns its pid.
func (h jobsHome) awaitGated(name string) (pid int) {
	h.t.Helper()
	waitFor(h.t, name+" to begin", func() bool { return len(h.linesOf(name+".began")) > 0 })
	_, err := fmt.Sscan(h.linesOf(name + ".began")[0], &pid)
	must(h.t, err)
	return pid
}

// linesOf returns the whole lines of a file in $HOME. A missing one has none.
func (h jobsHome) linesOf(name string) []string {
	text, _ := os.ReadFile(h.path(name))
	lines := strings.Split(string(text), "\n")
	return lines[:len(lines)-1]
}

// runExpecting runs `clawsup run --json`, and checks the verdict, the cause and the exit code.
func (h jobsHome) runExpecting(verdict record.Verdict, cause record.Cause, args ...string) record.Run {
	h.t.Helper()
	r := h.run(append([]string{"run", "--json"}, args...)...)
	run, code := decode[record.Run](r), 1
	if verdict.Good() {
		code = 0
	} else if verdict == record.VerdictSkipped {
		code = 75
	}
	if run.Verdict != verdict || run.Cause != cause || r.code != code {
		h.t.Fatalf("want %s (%s) and exit %d: %v", verdict, cause, code, r)
	}
	return run
}

// runsWith returns a job's runs that have the verdict, newest first.
func (h jobsHome) runsWith(job string, verdict record.Verdict) []record.Run {
	h.t.Helper()
	runs := decode[[]record.Run](h.run("runs", job, "--limit", "0", "--json").exits(0))
	return slices.DeleteFunc(runs, func(r record.Run) bool { return r.Verdict != verdict })
}

func (h jobsHome) awaitRuns(job string, verdict record.Verdict, n int) (runs []record.Run) {
	h.t.Helper()
	waitFor(h.t, fmt.Sprintf("%d %s of %s", n, verdict, job), func() bool {
		runs = h.runsWith(job, verdict)
		return len(runs) >= n
	})
	return runs
}

// awaitJobIncidents waits until the incidents of jobs, resolved ones too, are exactly these, each given as "code subject state".
func (h jobsHome) awaitJobIncidents(want ...string) {
	h.t.Helper()
	codes := []string{incident.TaskMissed.Code, incident.RunFailed.Code, incident.ZeroWork.Code, incident.OutputMissing.Code,
		incident.BoundaryFail.Code, incident.JobStalled.Code, incident.JobOverrun.Code, incident.LockStuck.Code,
		incident.NotificationMissing.Code}
	var got []string
	defer func() {
		if !slices.Equal(got, want) {
			h.t.Logf("the incidents are %q", got)
		}
	}()
	slices.Sort(want)
	waitFor(h.t, fmt.Sprintf("the incidents %q", want), func() bool {
		got = nil
		for _, i := range decode[[]record.Incident](h.run("incidents", "--all", "--json").exits(0)) {
			if slices.Contains(codes, i.Code) {
				got = append(got, fmt.Sprint(i.Code, " ", i.Subject, " ", i.State))
			}
		}
		slices.Sort(got)
		return slices.Equal(got, want)
	})
}

// wantOneAlert checks that one message speaks of the job "sick", with each of the texts, and none of the job "twin".
func (h jobsHome) wantOneAlert(texts ...string) {
	h.t.Helper()
	alert := h.hook.await(h.t, "sick").Text
	h.run("notify", "retry").exits(0) // returns once the outbox is empty
	if sick, twin := len(h.hook.containing("sick")), len(h.hook.containing("twin")); sick != 1 || twin != 0 {
		h.t.Errorf("got %d messages about the sick job and %d about its twin", sick, twin)
	}
	for _, text := range texts {
		if !strings.Contains(alert, text) {
			h.t.Errorf("want %q in the alert: %s", text, alert)
		}
	}
}
