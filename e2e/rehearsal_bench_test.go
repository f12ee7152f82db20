package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// BenchmarkRehearsal applies a config that cannot start and a good one to a real gateway, each with and without a rehearsal.
// It reports how long the command takes, and for how long /readyz does not say that the gateway is ready. Use -benchtime=3x or more.
func BenchmarkRehearsal(b *testing.B) {
	if !inSystemd(b) {
		return
	}
	h := newHome(b)
	g := installRealGateway(h)
	h.configure("[restart]\nbudget = 1000")
	h.startDaemon()
	awaitWorked(h)
	ways := []struct {
		name           string
		bad, rehearsed bool
		exitCode       int
	}{{"bad-rehearsed", true, true, 3}, {"bad", true, false, 4}, {"good-rehearsed", false, true, 0}, {"good", false, false, 0}}
	total := map[string]time.Duration{}
	for round := 0; b.Loop(); round++ {
		for _, way := range ways {
			candidate := g.candidate("messages.ackReaction", fmt.Sprint(way.name, round))
			if way.bad {
				candidate = g.candidate("hooks", object{"enabled": true, "path": fmt.Sprint("/", way.name, round)})
			}
			systemctl(b, "reset-failed", gatewayUnit) // or the rounds would reach the start limit
			began, stopProbing := time.Now(), g.startProbing()
			rehearsal := fmt.Sprint("--no-rehearsal=", !way.rehearsed)
			h.run("restart", "--task", way.name, "--apply-config", candidate, rehearsal).exits(way.exitCode)
			total[way.name] += time.Since(began)
			total[way.name+"-down"] += stopProbing().downtime
			for _, step := range g.awaitRestartEnd().Steps {
				if step.Name == record.StepRehearse {
					total[way.name+"-step"] += step.EndedAt.Sub(step.StartedAt)
				}
			}
		}
	}
	for name, took := range total {
		b.ReportMetric(took.Seconds()/float64(b.N), name+"-s")
	}
	b.ReportMetric(0, "ns/op")
}
