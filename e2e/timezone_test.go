package e2e

import (
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/record"
)

func TestTZIsReadAsTheSystemReadsIt(t *testing.T) {
	t.Parallel()
	// At any hour, one of the first two has another date than UTC.
	for _, tz := range []string{"<+14>-14", "GMT+12", "CST-8", "EST5EDT,M3.2.0,M11.1.0", ":Asia/Tokyo", ":/etc/localtime", "UTC", ""} {
		t.Run(tz, func(t *testing.T) {
			h := jobsHome{home: newHome(t)}
			h.env = append(h.env, "TZ="+tz)
			job := jobEntry("brief", `echo news >"$(date +%F).md"`, "schedule = '50 6 * * *'", "expect.file = '~/{date}.md'")
			h.configure(jobsOnly, job)
			run := h.runExpecting(record.VerdictOK, "", "brief")
			offset := strings.TrimSpace(h.exec("date", "+%z").exits(0).stdout)
			next := decode[record.Status](h.run("status", "--json").exits(0)).Jobs[0].NextAt
			if run.StartedAt.Format("-0700") != offset || next.Format("15:04") != "06:50" {
				t.Errorf("at the offset %s, it started at %v and is next due at %v", offset, run.StartedAt, next)
			}
			if r := h.run("runs").exits(0).says(run.StartedAt.Format("15:04")); r.stderr != "" {
				t.Error(r)
			}
			if _, r := h.findings(); strings.Contains(r.stdout, "timezone_unknown") {
				t.Error(r)
			}
		})
	}
}

func TestAMisspeltTZIsNamedAndStopsNothing(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t, jobEntry("brief", "echo news >brief.md", "schedule = '50 6 * * *'", "expect.file = '~/brief.md'"))
	h.env = append(h.env, "TZ=Asia/Shangai")
	h.run("run", "brief").exits(0).says(`TZ is "Asia/Shangai"`)
	h.run("doctor").exits(1).says("timezone_unknown")
	h.startDaemon()
	h.run("audit").exits(0)
	h.hook.await(t, "Asia/Shangai")
}
