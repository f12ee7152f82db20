package audit

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// BenchmarkAudit writes the checkpoint of a whole day of 200 hourly jobs, each
// with a file to look at, over 100,000 stored runs. The goal is 1 s.
func BenchmarkAudit(b *testing.B) {
	const jobs, runsEach = 200, 500
	// Whenever this runs, the previous day's last time was a day ago.
	now := time.Now().UTC()
	var toml strings.Builder
	fmt.Fprintf(&toml, "times = [%q]\n", now.Format("15:04"))
	for j := range jobs {
		fmt.Fprintf(&toml, "[[job]]\nname = 'job-%d'\ncommand = 'true'\nschedule = '@every 1h'\n", j)
	}
	g := newRig(b, toml.String())
	g.schedule(now.Add(-runsEach * time.Hour))
	for _, job := range g.Config.Jobs {
		runs, evidence := make([]record.Run, runsEach), g.file(job.Name)
		for n := range runs {
			slot := now.Truncate(time.Hour).Add(-time.Duration(n) * time.Hour)
			runs[n] = record.Run{
				ID: job.Name + slot.Format("-20060102T150405Z"), Job: job.Name, Source: record.SourceClawsup, Verdict: record.VerdictOK,
				Slot: slot, StartedAt: slot, DurationSeconds: float64(20 + n%7), Evidence: evidence, Delivery: record.DeliveryDelivered,
			}
			if n%50 == 7 {
				runs[n].Verdict, runs[n].Detail = record.VerdictFailed, "it exited 1: cannot fetch page "+runs[n].ID
			}
		}
		g.update(func(tx *store.Tx) error {
			_, err := tx.AddRuns(runs)
			return err
		})
	}
	b.ReportAllocs()
	for b.Loop() {
		if r := g.now(); r.Verdicts[record.VerdictOK] < jobs*23 || r.Verdicts[record.VerdictFailed] != jobs {
			b.Fatalf("it found %v", r.Verdicts)
		}
	}
}
