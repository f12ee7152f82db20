package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/store"
)

// BenchmarkHTTP times whole requests, each on a new connection, to a daemon with
// 200 scheduled jobs and 100,000 stored runs. The goals are 10 ms for a scrape
// and 50 ms for the status page.
func BenchmarkHTTP(b *testing.B) {
	const jobs, runsEach = 200, 500
	h := newHome(b)
	toml := []string{jobsOnly}
	h.changeStore(func(tx *store.Tx) error {
		letters := strings.Repeat("....h..x...0...s..t.", runsEach/20-1) + strings.Repeat(".", 20)
		for n := range jobs {
			name := fmt.Sprintf("job-%03d", n)
			toml = append(toml, fmt.Sprintf("[[job]]\nname = %q\ncommand = 'true'\nschedule = '%d 3 * * *'", name, n%60))
			if _, err := tx.AddRuns(pastRuns(name, time.Hour, time.Minute, letters)); err != nil {
				return err
			}
		}
		return nil
	})
	h.configure(toml...)
	daemon := h.startDaemon()

	// measure times a path, whose answer must have part once for each job.
	measure := func(name, path, part string, before func()) {
		b.Run(name, func(b *testing.B) {
			var page string
			for b.Loop() {
				b.StopTimer()
				before()
				b.StartTimer()
				page = h.get(path)
			}
			if n := strings.Count(page, part); n != jobs {
				b.Fatalf("%s shows %d jobs", path, n)
			}
			b.ReportMetric(float64(len(page))/1024, "KiB")
		})
	}
	const inScrape, onPage = "\nclawsup_job_duration_seconds_count{", `<svg class="strip"`
	runOne := func() { h.run("run", "job-000").exits(0) }
	measure("scrape", "/metrics", inScrape, func() {})
	measure("scrape after a run", "/metrics", inScrape, runOne)
	measure("page", "/", onPage, func() {})
	measure("page after a run", "/", onPage, runOne)
	measure("first page of a new daemon", "/", onPage, func() {
		daemon.stop()
		daemon = h.startDaemon()
		h.run("status").exits(0) // lets it finish starting
	})
}
