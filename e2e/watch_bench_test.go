package e2e

import (
	"syscall"
	"testing"
	"time"
)

// timeToNextBoot reports how long after sig another gateway begins to boot, each time on a site with no history.
func timeToNextBoot(b *testing.B, sig syscall.Signal, toml ...string) {
	var total time.Duration
	for b.Loop() {
		s := newSite(newHome(b)).open("child", toml...)
		struck := time.Now()
		s.awaitBootAfter(func() { s.signal(sig) })
		total += s.boots()[1].At.Sub(struck)
		s.daemon.stop()
	}
	b.ReportMetric(total.Seconds()*1000/float64(b.N), "ms/op")
	b.ReportMetric(0, "ns/op")
}

// The goal is 50 ms. The time includes starting the stand-in's program, up to its first line.
func BenchmarkChildRespawn(b *testing.B) { timeToNextBoot(b, syscall.SIGKILL) }

// The goal is 3.5 s.
func BenchmarkChildHang(b *testing.B) {
	timeToNextBoot(b, syscall.SIGSTOP, `probe_interval = "1s"`, `probe_timeout = "1s"`, "failures = 2")
}
