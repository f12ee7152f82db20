package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// timeCommand returns how long a program takes from its start to its exit, which must be with code.
func timeCommand(h *home, code int, program string, args ...string) time.Duration {
	cmd, start := h.command(h.t.Context(), program, args...), time.Now()
	err := cmd.Run()
	took := time.Since(start)
	if cmd.ProcessState.ExitCode() != code {
		h.t.Fatalf("%v: %v", cmd, err)
	}
	return took
}

// reportSpread runs once in b's loop, and reports the median and the 95th percentile of what it returns.
func reportSpread(b *testing.B, once func() time.Duration) {
	var times []time.Duration
	for b.Loop() {
		times = append(times, once())
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(times[len(times)*95/100].Seconds()*1000, "p95-ms")
}

// withAndWithoutDaemon runs a benchmark twice in the account.
func withAndWithoutDaemon(b *testing.B, h *home, name string, once func(h *home) time.Duration) {
	for _, daemon := range []bool{false, true} {
		b.Run(fmt.Sprintf("%s/daemon=%t", name, daemon), func(b *testing.B) {
			own := *h
			own.t = b
			if daemon {
				own.startDaemon()
			}
			once(&own)
			reportSpread(b, func() time.Duration { return once(&own) })
		})
	}
}

// BenchmarkWrapper measures what `clawsup run` adds to a command. The goal is 25 ms.
func BenchmarkWrapper(b *testing.B) {
	withAndWithoutDaemon(b, newJobsHome(b).home, "added", func(h *home) time.Duration {
		return timeCommand(h, 0, h.bin, "run", "job", "--", "/usr/bin/true") - timeCommand(h, 0, "/usr/bin/true")
	})
}

// BenchmarkGuard measures `clawsup guard`. The goal is 15 ms.
func BenchmarkGuard(b *testing.B) {
	h := newJobsHome(b)
	h.start(h.path("holder.out"), h.bin, "lock", "held", "--", "/bin/sh", "-c", gated("holder"))
	h.awaitGated("holder")
	for _, lock := range []struct {
		name string
		code int
	}{{"free", 0}, {"held", 75}} { // a stranger's whole ancestry is read
		b.Run(lock.name, func(b *testing.B) {
			own := *h.home
			own.t = b
			reportSpread(b, func() time.Duration { return timeCommand(&own, lock.code, h.bin, "guard", lock.name) })
		})
	}
}

// BenchmarkManyRuns measures `status` and `runs` with 200 jobs and 100,000 stored runs. The goal is 50 ms.
func BenchmarkManyRuns(b *testing.B) {
	const jobs, runsEach = 200, 500
	h := newJobsHome(b)
	st, err := store.Open(b.Context(), h.database())
	must(b, err)
	var entries []string
	for j := range jobs {
		name, runs := fmt.Sprint("job-", j), make([]record.Run, runsEach)
		entries = append(entries, jobEntry(name, "true", fmt.Sprintf("schedule = '%d %d * * *'", j%60, (time.Now().Hour()+12)%24)))
		for i := range runs {
			id := fmt.Sprint(name, "-", i)
			runs[i] = record.Run{ID: id, Job: name, Source: record.SourceClawsup, Verdict: record.VerdictOK,
				Log:       filepath.Join(h.dir, "logs", "jobs", name, id+".log"),
				StartedAt: time.Now().Add(time.Duration(i-runsEach) * time.Hour), DurationSeconds: 60.125 + float64(i%7),
				Evidence: []record.Evidence{{Kind: record.EvidenceJSON, Met: true, Detail: "it printed a usable result"}}}
		}
		must(b, st.Update(b.Context(), func(tx *store.Tx) error {
			_, err := tx.AddRuns(runs)
			return err
		}))
	}
	must(b, st.Close())
	h.setJobs(entries...)
	if stored := len(h.runsWith("job-7", record.VerdictOK)); stored != runsEach {
		b.Fatalf("a job has %d runs", stored)
	}
	for _, command := range []struct {
		name string
		args []string
	}{{"status", []string{"status"}}, {"runs", []string{"runs"}}, {"runs-of-one", []string{"runs", "job-7"}}} {
		withAndWithoutDaemon(b, h.home, command.name, func(h *home) time.Duration { return timeCommand(h, 0, h.bin, command.args...) })
	}
}
