package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/audit"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// auditEvery is an [audit] table with a time every few seconds for the next three minutes or more,
// so that no load can make a test miss them all.
func auditEvery(gap time.Duration, keys string) string {
	var times []string
	for n := range 96 {
		times = append(times, fmt.Sprintf("%q", time.Now().UTC().Add(time.Duration(n)*gap).Format(time.TimeOnly)))
	}
	return fmt.Sprintf("[audit]\ntimezone = \"UTC\"\ntimes = [%s]\n%s", strings.Join(times, ", "), keys)
}

func latestAudit(h *home) (r audit.Report) {
	if data, err := os.ReadFile(filepath.Join(h.dir, "audits", "latest.json")); err == nil {
		must(h.t, json.Unmarshal(data, &r))
	}
	return r
}

func auditIncidents(h *home, flags ...string) (codes []string) {
	for _, i := range decode[[]record.Incident](h.run(append([]string{"incidents", "--json"}, flags...)...).exits(0)) {
		codes = append(codes, i.Code)
	}
	return codes
}

func TestAuditByHandNeedsNoDaemon(t *testing.T) {
	t.Parallel()
	h, hook := newHome(t), newWebhook(t)
	h.configure(jobsOnly, hook.toml("ops"), "[audit]\nreviewer = \"grep -c brief\"",
		"[[job]]\nname = \"backup\"\ncommand = [\"no-such-program\"]")
	h.run("run", "brief", "--expect-file", "brief.md", "--", "sh", "-c", "echo news > brief.md").exits(0)
	h.run("audit").exits(0).says("1 proven", "backup (program_missing, new)", "model-written advice", "Written to "+h.dir)
	if got := hook.await(t, "Audit of"); got.Kind != "audit" || !strings.Contains(got.Text, "Runs: 1 ok") {
		t.Errorf("the summary is %+v", got)
	}

	h.run("run", "brief", "--expect-file", "brief.md", "--", "true").exits(1)
	hook.await(t, "output_missing")
	r := decode[audit.Report](h.run("audit", "--json", "--no-summary", "--no-review").exits(0))
	if !slices.ContainsFunc(r.Findings, func(f audit.Finding) bool { return f.Code == "output_missing" && f.New }) || r.Review != nil {
		t.Errorf("got %+v", r)
	}
	markdown := readFile(t, filepath.Join(h.dir, "audits", "latest.md"))
	if latestAudit(h).ID != r.ID || markdown != r.Markdown() || len(hook.containing("Audit of")) != 1 {
		t.Errorf("the latest is %s, not %s, or there was a second message", latestAudit(h).ID, r.ID)
	}
	h.run("status").exits(0).says("need you; none is planned while the daemon is not running")
}

func TestDaemonAuditsOnTimeAndReportsAMiss(t *testing.T) {
	t.Parallel()
	h, hook := newHome(t), newWebhook(t)
	// A reviewer that never answers must hold up neither the next audit nor the daemon's end.
	times := auditEvery(3*time.Second, "reviewer = \"sleep 600\"\n")
	h.configure(jobsOnly, hook.toml("ops"), times)
	daemon := h.startDaemon()
	waitFor(t, "two summaries", func() bool { return len(hook.containing("Audit of")) >= 2 })
	status := decode[record.Status](h.run("status", "--json").exits(0)).Audit
	if status.Last.Trigger != record.TriggerScheduled || !status.NextAt.After(status.Last.At) || len(auditIncidents(h, "--all")) > 0 {
		t.Errorf("the status is %+v, with the incidents %q", status, auditIncidents(h, "--all"))
	}
	h.run("status").exits(0).says("(a fixed time)")
	daemon.stop()
	if latestAudit(h).Review.State != audit.ReviewUnfinished {
		t.Errorf("the review is %+v", latestAudit(h).Review)
	}

	stopped := time.Now()
	h.configure(jobsOnly, hook.toml("ops"), times, "grace = \"1s\"")
	waitFor(t, "a time and its grace to pass", func() bool { return time.Since(stopped) > 4*time.Second })
	h.startDaemon()
	hook.await(t, "A scheduled audit was missed\n")
	hook.await(t, "New: audit (audit_missed)")
}

func TestDenseIncidentsAddAnAudit(t *testing.T) {
	t.Parallel()
	h, hook := newHome(t), newWebhook(t)
	h.configure(jobsOnly, hook.toml("ops"),
		fmt.Sprintf("[audit]\ntimezone = \"UTC\"\ntimes = [%q]", time.Now().UTC().Add(12*time.Hour).Format("15:04")))
	st, err := store.Open(t.Context(), h.database())
	must(t, err)
	must(t, st.Update(t.Context(), func(tx *store.Tx) error {
		return tx.EditAuditState(func(log *record.AuditState) { log.Since = time.Now().Add(-2 * time.Hour) })
	}))
	must(t, st.Close())
	h.startDaemon()
	h.run("run", "first", "--", "false").exits(1)
	hook.await(t, "run_failed, first")
	h.run("status").says("none yet; next", "(a fixed time)")

	h.run("run", "second", "--", "false").exits(1)
	hook.await(t, "New: second (run_failed)")
	status := decode[record.Status](h.run("status", "--json").exits(0)).Audit
	gap := status.NextAt.Sub(status.Last.At)
	if status.Last.Trigger != record.TriggerExtra || gap != time.Hour || !strings.Contains(status.Why, "incident density") {
		t.Errorf("the status is %+v", status)
	}
}

func TestAuditThatFailsIsAnIncident(t *testing.T) {
	t.Parallel()
	for _, by := range []string{"daemon", "hand"} {
		t.Run(by, func(t *testing.T) {
			t.Parallel()
			h, hook := newHome(t), newWebhook(t)
			h.configure(jobsOnly, hook.toml("ops"), auditEvery(2*time.Second, ""))
			writeFile(t, filepath.Join(h.dir, "audits"), "a file in the folder's place")
			if by == "daemon" {
				h.startDaemon()
			} else {
				h.run("audit").exits(1).says("cannot make the folder of checkpoints")
			}
			hook.await(t, "The audit could not be written\n")

			must(t, os.Remove(filepath.Join(h.dir, "audits")))
			h.run("audit").exits(0)
			hook.await(t, "Resolved")
			if open := auditIncidents(h); len(open) > 0 || len(hook.ofKind(record.KindAlert)) != 1 {
				t.Errorf("%q are open, after %d alerts", open, len(hook.ofKind(record.KindAlert)))
			}
		})
	}
}
