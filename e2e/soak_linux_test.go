package e2e

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// TestSoak puts one daemon through the same faults again and again, and holds what it keeps afterwards to be flat.
func TestSoak(t *testing.T) {
	onDemand(t, "CLAWSUP_TEST_SOAK", "20m, and -timeout above that")
	length, err := time.ParseDuration(os.Getenv("CLAWSUP_TEST_SOAK"))
	must(t, err)
	settings := []string{`probe_timeout = "1s"`, "failures = 2", "[restart]\nbudget = 10000", "[watch]\nbudget = 10000",
		jobEntry("tick", "date >>ticks", `schedule = "@every 2s"`, `expect.grows = "~/ticks"`)}
	s := newSite(newHome(t)).open("child", settings...)

	var memory, goroutines, descriptors []float64
	const leastLaps = 8
	for end := time.Now().Add(length); time.Now().Before(end) || len(memory) < leastLaps; {
		s.soakLap(len(memory))
		s.configure("child", settings...) // which the daemon takes up again
		// The least of several looks leaves out whatever is under way.
		var m, g, d []float64
		for range 10 {
			time.Sleep(200 * time.Millisecond)
			u := usageOf(t, s.daemon.pid())
			m, g, d = append(m, u.memory), append(g, float64(s.status().Daemon.Goroutines)), append(d, float64(u.descriptors))
		}
		memory = append(memory, slices.Min(m))
		goroutines = append(goroutines, slices.Min(g))
		descriptors = append(descriptors, slices.Min(d))
	}

	laps := len(memory)
	fmt.Printf("%d laps, %d starts of the gateway, %d messages\n\n", laps, len(s.boots()), len(s.hook.containing("")))
	fmt.Printf("| Median of each quarter | 1 | 2 | 3 | 4 |\n| --- | --- | --- | --- | --- |\n")
	for _, row := range []struct {
		name   string
		values []float64
		slack  float64
	}{{"Memory, MiB", memory, 1.5}, {"Goroutines", goroutines, 2}, {"Descriptors", descriptors, 2}} {
		var q [4]float64
		for i := range q {
			q[i] = median(row.values[i*laps/4 : (i+1)*laps/4])
		}
		fmt.Printf("| %s | %.1f | %.1f | %.1f | %.1f |\n", row.name, q[0], q[1], q[2], q[3])
		if q[3] > q[1]+row.slack { // the first quarter fills the caches
			t.Errorf("%s has grown: %.1f", row.name, row.values)
		}
	}
}

// soakLap has one of each common fault, and ends in good health.
func (s *site) soakLap(lap int) {
	h := s.home
	for _, sig := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		old := s.pid()
		s.signal(sig)
		waitFor(s.t, "the gateway to be recovered", func() bool {
			now := s.status()
			return s.pid() != old && now.Gateway.PID == s.pid() && now.Gateway.State == record.GatewayHealthy && now.RestartsPending == 0
		})
		s.restart(fmt.Sprint("after ", sig, lap), "--resume-message", "Back.").exits(0) // so that the next death is no crash loop
	}
	s.restart(fmt.Sprint("a fatal edit ", lap), "--no-rehearsal", "--apply-config", s.candidate("hooks.enabled", true)).exits(4)

	invalid := func() bool { return slices.Contains(h.openIncidents(), "config_invalid gateway") }
	s.edit("nonsense", lap)
	waitFor(s.t, "the bad edit to be noticed", invalid)
	s.edit("nonsense", nil)
	waitFor(s.t, "the mended edit to be noticed", func() bool { return !invalid() })

	s.hook.failWith.Store(http.StatusServiceUnavailable)
	h.run("run", "flaky", "--", "false").exits(1)
	h.run("run", "flaky", "--announce", "--", "true").exits(0)
	h.run("notify", "retry").exits(1)
	s.hook.failWith.Store(0)
	waitFor(s.t, "the outbox to empty", func() bool { return h.run("notify", "retry").code == 0 })

	h.run("audit").exits(0)
	h.get("/metrics")
	h.get("/")
}
