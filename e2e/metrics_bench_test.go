package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/store"
)

// newFleet starts a daemon with many scheduled jobs, each with a run for every past interval. The latest of those are good.
func newFleet(b *testing.B, jobs, runsEach int, interval time.Duration) (*home, *process) {
	h := newHome(b)
	toml := []string{jobsOnly}
	letters := strings.Repeat("....h..x...0...s..t.", runsEach/20-1) + strings.Repeat(".", 20)
	for n := range jobs {
		name := fmt.Sprintf("job-%03d", n)
		toml = append(toml, fmt.Sprintf("[[job]]\nname = %q\ncommand = 'true'\nschedule = '%d 3 29 2 *'", name, n%60))
		h.changeStore(func(tx *store.Tx) error {
			_, err := tx.AddRuns(pastRuns(name, interval, time.Second, letters))
			return err
		})
	}
	h.configure(toml...)
	return h, h.startDaemon()
}

// measureGet times whole requests, each on a new connection, and wants the answer to have part.
func measureGet(b *testing.B, h *home, name, path, part string, before func()) {
	b.Run(name, func(b *testing.B) {
		var page string
		var slowest time.Duration
		for b.Loop() {
			b.StopTimer()
			before()
			b.StartTimer()
			began := time.Now()
			page = h.get(path)
			slowest = max(slowest, time.Since(began))
		}
		if !strings.Contains(page, part) {
			b.Fatalf("%s lacks %q", path, part)
		}
		b.ReportMetric(float64(len(page))/1000, "KB")
		b.ReportMetric(float64(slowest.Microseconds())/1000, "slowest-ms")
	})
}

// BenchmarkScrape has 200 scheduled jobs and 100,000 stored runs. The goal is 10 ms.
func BenchmarkScrape(b *testing.B) {
	h, _ := newFleet(b, 200, 500, time.Hour)
	const lastJob = `clawsup_job_duration_seconds_count{job_name="job-199"}`
	measureGet(b, h, "scrape", "/metrics", lastJob, func() {})
	measureGet(b, h, "scrape after a run", "/metrics", lastJob, func() { h.run("run", "job-000").exits(0) })
}
