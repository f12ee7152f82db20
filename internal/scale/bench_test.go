package scale

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/audit"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/jobs"
	"github.com/clawsup/clawsup/internal/ops"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
	"github.com/clawsup/clawsup/metrics"
)

// fleet is a home with many hourly jobs, each of which has kept its slots and has a file to show for it.
type fleet struct {
	*home
	jobs int
	// now is the fleet's clock. It starts at the latest slot.
	now      time.Time
	runsMade int
}

func newFleet(b *testing.B, count, runsEach int) *fleet {
	f := &fleet{jobs: count, now: time.Now().UTC().Truncate(time.Hour)}
	var toml strings.Builder
	// Whenever this runs, an audit covers a whole day.
	fmt.Fprintf(&toml, "%s[gateway]\nkind = 'none'\n[audit]\ntimezone = 'UTC'\ntimes = [%q]\n", channel, time.Now().UTC().Format("15:04"))
	for j := range count {
		fmt.Fprintf(&toml, "[[job]]\nname = 'job-%d'\ncommand = 'true'\nschedule = '0 * * * *'\ntimezone = 'UTC'\n", j)
	}
	f.home = newHome(b, toml.String())
	must(b, os.WriteFile(f.ConfigFile(), []byte(toml.String()), 0o600))
	scheduler := jobs.NewScheduler(f.store, jobs.NewJournal(f.Home))
	_, err := scheduler.Step(b.Context(), f.cfg, f.now)
	must(b, cmp.Or(err, scheduler.Save(b.Context())))
	for _, job := range f.cfg.Jobs {
		must(b, os.WriteFile(filepath.Join(f.Dir, job.Name), []byte("news\n"), 0o600))
		runs := make([]record.Run, runsEach)
		for n := range runs {
			runs[n] = f.newRun(job, record.VerdictOK, f.now.Add(time.Duration(n+1-runsEach)*time.Hour))
		}
		f.add(b, runs...)
	}
	return f
}

func (f *fleet) newRun(job config.Job, verdict record.Verdict, slot time.Time) record.Run {
	f.runsMade++
	id := fmt.Sprint(job.Name, "-", f.runsMade)
	return record.Run{
		ID: id, Job: job.Name, Source: record.SourceClawsup, Verdict: verdict, Slot: slot, StartedAt: slot, DurationSeconds: 0.25,
		Log:      filepath.Join(f.LogsDir(), "jobs", job.Name, id+".log"),
		Evidence: []record.Evidence{{Kind: record.EvidenceFile, Met: true, Path: filepath.Join(f.Dir, job.Name)}},
	}
}

func (f *fleet) add(b *testing.B, runs ...record.Run) {
	f.update(b, func(tx *store.Tx) error {
		_, err := tx.AddRuns(runs)
		return err
	})
}

// addRunToEachJob gives every job one more run.
func (f *fleet) addRunToEachJob(b *testing.B, verdict record.Verdict) {
	f.now = f.now.Add(time.Second)
	var runs []record.Run
	for _, job := range f.cfg.Jobs {
		runs = append(runs, f.newRun(job, verdict, f.now))
	}
	f.add(b, runs...)
	f.now = f.now.Add(time.Second)
}

// measure reports a piece of work's time and allocation, and both for each of the jobs that it covers.
func measure(b *testing.B, name string, covers int, work func(b *testing.B)) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for b.Loop() {
			work(b)
		}
		runtime.ReadMemStats(&after)
		b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*covers), "µs/job")
		b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/float64(b.N*covers), "B/job")
	})
}

// BenchmarkScale does each piece of work at 20, 200 and 2,000 jobs of 500
// stored runs each, a million in all. The goal is that µs/job and B/job stay
// level from size to size. CLAWSUP_TEST_RUNS_EACH sets another length of history.
func BenchmarkScale(b *testing.B) {
	runsEach, err := strconv.Atoi(cmp.Or(os.Getenv("CLAWSUP_TEST_RUNS_EACH"), "500"))
	must(b, err)
	for _, count := range []int{20, 200, 2000} {
		b.Run(fmt.Sprint("jobs=", count), func(b *testing.B) {
			f := newFleet(b, count, runsEach)
			f.measureCommands(b)
			f.measureDaemon(b)
		})
	}
}

func (f *fleet) status(b *testing.B) record.Status {
	status, err := ops.Client{Home: f.Home}.Status(b.Context())
	must(b, err)
	if len(status.Jobs) != f.jobs {
		b.Fatalf("the status has %d jobs", len(status.Jobs))
	}
	return status
}

// measureCommands measures what the commands and a scrape do.
func (f *fleet) measureCommands(b *testing.B) {
	measure(b, "config", f.jobs, func(b *testing.B) {
		_, err := config.Load(f.ConfigFile())
		must(b, err)
	})
	measure(b, "status", f.jobs, func(b *testing.B) { f.status(b) })
	for _, filter := range []store.RunFilter{{Limit: 20}, {Limit: 20, Job: "job-7"}} {
		measure(b, "runs-of-"+cmp.Or(filter.Job, "all"), 1, func(b *testing.B) {
			if runs, err := f.store.Runs(b.Context(), filter); err != nil || len(runs) != filter.Limit {
				b.Fatal(len(runs), err)
			}
		})
	}
	status, exporter := f.status(b), metrics.NewExporter()
	measure(b, "scrape", f.jobs, func(b *testing.B) {
		counters, countersErr := f.store.Counters(b.Context())
		histograms, err := f.store.Histograms(b.Context())
		must(b, cmp.Or(countersErr, err))
		exporter.Page(metrics.Sample{Status: status, Totals: &metrics.Totals{Counters: counters, Histograms: histograms}})
	})
	measure(b, "audit", f.jobs, func(b *testing.B) {
		r, err := f.auditor().Write(b.Context(), audit.Observation{Status: status}, record.TriggerManual)
		must(b, err)
		if r.Verdicts[record.VerdictOK] < 24*f.jobs {
			b.Fatalf("it found %v", r.Verdicts)
		}
	})
}

// measureDaemon measures what the daemon does.
func (f *fleet) measureDaemon(b *testing.B) {
	scheduler, slot := jobs.NewScheduler(f.store, jobs.NewJournal(f.Home)), f.now
	measure(b, "all-come-due", f.jobs, func(b *testing.B) {
		slot = slot.Add(time.Hour)
		if round, err := scheduler.Step(b.Context(), f.cfg, slot); err != nil || len(round.Orders) != f.jobs {
			b.Fatal(len(round.Orders), err)
		}
	})
	measure(b, "record-a-run", 1, func(b *testing.B) { f.add(b, f.newRun(f.cfg.Jobs[0], record.VerdictOK, f.now)) })
	watchdog := jobs.NewWatchdog(f.Home, f.store, jobs.NewJournal(f.Home))
	check := func(b *testing.B) {
		must(b, f.checkJobs(b.Context(), watchdog, f.now))
		_, err := f.tracker().Tick(b.Context(), f.store, f.now)
		must(b, err)
	}
	check(b)
	measure(b, "watch", f.jobs, check)
	measure(b, "prune", f.jobs, func(b *testing.B) { f.update(b, func(tx *store.Tx) error { return tx.PruneRuns(f.now) }) })
	measure(b, "all-fail-and-recover", f.jobs, func(b *testing.B) {
		for _, step := range []struct {
			verdict record.Verdict
			open    int
		}{{record.VerdictFailed, f.jobs}, {record.VerdictOK, 0}} {
			f.addRunToEachJob(b, step.verdict)
			check(b)
			if open, err := f.store.OpenIncidents(b.Context()); err != nil || len(open) != step.open {
				b.Fatal(len(open), err)
			}
		}
		f.now = f.now.Add(time.Hour) // so that the next failure is a new incident
	})
}
