package e2e

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// BenchmarkPages has 500 jobs and a million runs, 72,000 of them in the last day, and as many restarts and
// incidents as are kept. The goals are 100 ms for any page, and 100 KB for the front page.
func BenchmarkPages(b *testing.B) {
	const jobs = 500
	h, daemon := newFleet(b, jobs, 2000, 10*time.Minute)
	h.changeStore(func(tx *store.Tx) (err error) {
		for n := range store.MaxIncidents {
			id, at := fmt.Sprint("past", n), time.Now().Add(time.Duration(n-store.MaxIncidents)*time.Hour)
			err = errors.Join(err, tx.SaveIncident(record.Incident{
				ID: id, Code: "run_failed", Subject: "job-007", Title: "job-007 failed", Detail: "it exited with 1",
				State: record.IncidentResolved, OpenedAt: at, ResolvedAt: at.Add(time.Minute),
			}), tx.SaveRestart(record.Restart{
				Request: record.Request{ID: id, Task: "add a skill"}, State: record.RestartCompleted, CreatedAt: at,
			}))
		}
		return err
	})
	h.run("run", "job-007", "--", "seq", "100000").exits(0)
	run := decode[[]record.Run](h.run("runs", "job-007", "--json").exits(0))[0]
	h.run("audit").exits(0)
	audit := decode[record.Status](h.run("status", "--json").exits(0)).Audit.Last.ID

	for _, page := range []struct{ name, path, part string }{
		{"front", "/", "All 500 jobs"}, {"jobs", "/jobs", "job-499"},
		{"job", "/jobs/job-007", "Older"}, {"job's oldest runs", "/jobs/job-007?page=67", "Newer"},
		{"run", "/" + record.RunPage(run.ID), "100000"},
		{"incidents", "/incidents", "Older"}, {"oldest incidents", "/incidents?page=160", "Newer"},
		{"incident", "/incidents/past4000", "exited"},
		{"restarts", "/restarts", "Older"}, {"restart", "/restarts/past4999", "add a skill"},
		{"audits", "/audits", "Audit of"}, {"audit", "/" + record.AuditPage(audit), "<table>"},
	} {
		measureGet(b, h, page.name, page.path, page.part, func() {})
	}
	measureGet(b, h, "front of a new daemon", "/", "All 500 jobs", func() {
		daemon.stop()
		daemon = h.startDaemon()
		h.run("status").exits(0) // lets it finish starting
	})

	h.changeStore(func(tx *store.Tx) (err error) {
		for n := range jobs {
			_, failed := tx.AddRun(record.Run{
				ID: fmt.Sprint("failed", n), Job: fmt.Sprintf("job-%03d", n), Source: record.SourceClawsup, Verdict: record.VerdictFailed,
				Detail: fmt.Sprintf("it exited with 1: cannot reach host %d", n), StartedAt: time.Now(),
			})
			err = errors.Join(err, failed)
		}
		return err
	})
	h.run("run", "job-007", "--", "false").exits(1) // wakes the daemon
	waitFor(b, "an incident for each job", func() bool { return len(h.openIncidents()) >= jobs })
	measureGet(b, h, "front with every job failing", "/", "500 jobs are not working", func() {})
	measureGet(b, h, "incidents with every job failing", "/incidents", "Older", func() {})
}
