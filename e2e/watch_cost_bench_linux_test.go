package e2e

import (
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/record"
)

// BenchmarkWatchingCost measures what the daemon, at its defaults, adds to the CPU time of a real gateway with 1,000 conversations.
// Each round has a minute with the daemon and one without, and the order changes from round to round.
// CLAWSUP_TEST_POLL sets another poll_interval, which lifts the cost of a poll above the noise.
//
// The goal is that the daemon adds at most 1% of a core. Use -benchtime=5x or more.
func BenchmarkWatchingCost(b *testing.B) {
	if !inSystemd(b) {
		return
	}
	const window = time.Minute
	h := newHome(b)
	g := installRealGateway(h)
	rpc := dialAdmin(&g.gateway)
	for i := range 1000 { // they have no turns, since a turn for each would take an hour
		rpc.call("sessions.create", object{"key": "agent:main:benchmark-" + strconv.Itoa(i)})
	}
	must(b, rpc.conn.CloseNow())
	h.configure("")
	if poll := os.Getenv("CLAWSUP_TEST_POLL"); poll != "" {
		h.configure(fmt.Sprintf("[gateway]\npoll_interval = %q", poll))
	}
	time.Sleep(2 * window) // the conversations are no longer new, and the gateway has finished what it does after a boot

	spent := map[bool]time.Duration{}
	measure := func(watched bool) {
		if watched {
			defer h.startDaemon().stop()
			awaitState(h, record.GatewayHealthy)
			time.Sleep(15 * time.Second) // a new daemon's first look is not its steady cost
		}
		before := cpuOfTree(b, g.mainPID())
		time.Sleep(window)
		spent[watched] += cpuOfTree(b, g.mainPID()) - before
	}
	for round := 0; b.Loop(); round++ {
		measure(round%2 == 0)
		measure(round%2 != 0)
	}
	percent := func(cpu time.Duration) float64 { return 100 * cpu.Seconds() / window.Seconds() / float64(b.N) }
	b.ReportMetric(percent(spent[false]), "alone-%core")
	b.ReportMetric(percent(spent[true]), "watched-%core")
	b.ReportMetric(percent(spent[true]-spent[false]), "added-%core")
	b.ReportMetric(0, "ns/op")
}

// cpuOfTree includes the gateway's workers, which do its work on the database.
func cpuOfTree(t testing.TB, pid int) (cpu time.Duration) {
	table, err := ancestry.Snapshot()
	must(t, err)
	for _, node := range table.Tree(pid) {
		cpu += usageOf(t, node.Process.PID).cpu
	}
	return cpu
}
