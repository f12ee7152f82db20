package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// BenchmarkRestartToMessage times four ways to restart one real gateway under
// systemd, taking turns so that each meets the same conditions. Three end when a
// message is in the chat. A bare `systemctl restart`, to ready, is the floor.
//
// The goals are for "guarded", which restarts on the config that already runs: at most 1.2 times systemctl, and 0.65 times
// openclaw. "changed" applies a new config, and so also pays for the validator and a test turn. Use -benchtime=3x or more.
// None of them is rehearsed: BenchmarkRehearsal has what that adds.
func BenchmarkRestartToMessage(b *testing.B) {
	if !inSystemd(b) {
		return
	}
	h := newHome(b)
	g := installRealGateway(h)
	h.configure("[restart]\nbudget = 1000\nrehearse = false")
	total := map[string]time.Duration{}

	guarded := func(way, message string, flags ...string) time.Time {
		h.run(append([]string{"restart", "--task", "benchmark", "--resume-message", message}, flags...)...).exits(0)
		for _, step := range g.awaitRestartEnd().Steps {
			total[way+"-"+string(step.Name)] += step.EndedAt.Sub(step.StartedAt)
		}
		return g.chat.await(b, message).At
	}
	// Each way returns when it got to its end.
	ways := []struct {
		name    string
		daemon  bool // it does not run during the other ways, so that it costs them nothing
		restart func(message string) time.Time
	}{
		{"guarded", true, func(message string) time.Time { return guarded("guarded", message) }},
		{"openclaw", false, func(message string) time.Time {
			g.openclaw("gateway", "restart").exits(0)
			g.openclaw("message", "send", "--channel", "telegram", "--target", ownerChat, "--message", message).exits(0)
			return g.chat.await(b, message).At
		}},
		{"systemctl", false, func(string) time.Time {
			systemctl(b, "restart", gatewayUnit)
			g.waitReady()
			return time.Now()
		}},
		{"changed", true, func(message string) time.Time {
			return guarded("changed", message, "--apply-config", g.candidate("messages.ackReaction", "+"+message))
		}},
	}
	for round := 0; b.Loop(); round++ {
		for i := range ways {
			way := ways[(i+round)%len(ways)]
			name := fmt.Sprintf("%s round %d", way.name, round)
			var daemon *process
			if way.daemon {
				daemon = h.startDaemon()
				awaitState(h, record.GatewayHealthy)
			}
			// As in real use, the gateway has finished booting, has applied an edit, and has had a turn since.
			systemctl(b, "reset-failed", gatewayUnit) // or the rounds would reach the start limit
			g.edit("messages.ackReaction", name)
			time.Sleep(5 * time.Second)
			g.chat.write(ownerChat, "@@say:Ready for "+name+"@@")
			g.chat.await(b, "Ready for "+name)
			time.Sleep(5 * time.Second)

			began := time.Now()
			total[way.name] += way.restart("Back from " + name).Sub(began)
			if way.daemon {
				daemon.stop()
			}
		}
	}
	for name, took := range total {
		b.ReportMetric(took.Seconds()/float64(b.N), name+"-s")
	}
	b.ReportMetric(total["guarded"].Seconds()/total["openclaw"].Seconds(), "guarded/openclaw")
	b.ReportMetric(total["guarded"].Seconds()/total["systemctl"].Seconds(), "guarded/systemctl")
	b.ReportMetric(0, "ns/op")
}
