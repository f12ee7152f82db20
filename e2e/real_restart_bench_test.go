package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// BenchmarkRestartToMessage times three ways to restart one real gateway under
// systemd, taking turns so that each meets the same conditions. Two end when a
// message is in the chat. A bare `systemctl restart`, to ready, is the floor.
//
// The goal is a guarded/openclaw ratio of at most 0.7. Use -benchtime=3x or more.
func BenchmarkRestartToMessage(b *testing.B) {
	if !inSystemd(b) {
		return
	}
	h := newHome(b)
	g := installRealGateway(h)
	h.configure("[restart]\nbudget = 1000")
	total := map[string]time.Duration{}

	// Each way calls begin at its request, and returns when it got to its end.
	ways := []struct {
		name    string
		restart func(message string, begin func()) time.Time
	}{
		{"guarded", func(message string, begin func()) time.Time {
			defer h.startDaemon().stop() // so that it costs the other ways nothing
			awaitState(h, record.GatewayHealthy)
			begin()
			h.run("restart", "--task", "benchmark", "--resume-message", message).exits(0)
			for _, step := range g.awaitRestartEnd().Steps {
				total["step-"+string(step.Name)] += step.EndedAt.Sub(step.StartedAt)
			}
			return g.chat.await(b, message).At
		}},
		{"openclaw", func(message string, begin func()) time.Time {
			begin()
			g.openclaw("gateway", "restart").exits(0)
			g.openclaw("message", "send", "--channel", "telegram", "--target", ownerChat, "--message", message).exits(0)
			return g.chat.await(b, message).At
		}},
		{"systemctl", func(_ string, begin func()) time.Time {
			begin()
			systemctl(b, "restart", gatewayUnit)
			g.waitReady()
			return time.Now()
		}},
	}
	for round := 0; b.Loop(); round++ {
		for i := range ways {
			way := ways[(i+round)%len(ways)]
			name := fmt.Sprintf("%s round %d", way.name, round)
			// As in real use, the gateway has finished booting, has had a turn, and has a new config.
			systemctl(b, "reset-failed", gatewayUnit) // or the rounds would reach the start limit
			g.edit("messages.ackReactionScope", []string{"all", "direct"}[(round*len(ways)+i)%2])
			g.chat.write(ownerChat, "@@say:Ready for "+name+"@@")
			g.chat.await(b, "Ready for "+name)
			time.Sleep(5 * time.Second)

			var began time.Time
			ended := way.restart("Back from "+name, func() { began = time.Now() })
			total[way.name] += ended.Sub(began)
		}
	}
	for name, took := range total {
		b.ReportMetric(took.Seconds()/float64(b.N), name+"-s")
	}
	b.ReportMetric(total["guarded"].Seconds()/total["openclaw"].Seconds(), "guarded/openclaw")
	b.ReportMetric(total["guarded"].Seconds()/total["systemctl"].Seconds(), "guarded/systemctl")
	b.ReportMetric(0, "ns/op")
}
