package doctor

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/probes"
)

// Sampler takes the daemon's samples of the gateway and the running jobs. Its
// zero value is ready. It is not safe for concurrent use.
type Sampler struct {
	throttling probes.Throttling
	memory     memoryTrend
}

// Sample samples the gateway, whose pid may be 0, and the holders of the locks in a folder.
func (s *Sampler) Sample(ctx context.Context, gateway int, locks string) (record.Machine, error) {
	m := record.Machine{SampledAt: time.Now()}
	holders, err := ancestry.Holders(locks)
	if err != nil || gateway == 0 && len(holders) == 0 {
		return m, err
	}
	table, err := ancestry.Snapshot()
	if err != nil {
		return m, err
	}
	trees, pids := processTrees(table, gateway, holders)
	m.Throttled = groupThrottles(trees, s.throttling.Sample(ctx, pids))
	if info, err := ancestry.Describe(gateway); err == nil {
		m.GatewayMemory, m.GatewayCPU = info.RSS, info.CPU.Seconds()
		m.Growth = s.memory.add(info.Process, m.SampledAt, info.RSS)
	}
	return m, nil
}

// Memory keeps growing when its hourly floor has risen for this many hours in
// a row, by this much and by half in all. The floor leaves out the peaks of
// work and of garbage not yet collected.
const (
	growingHours = 6
	growingBytes = 256 << 20
	// floorNoise is the share by which a floor may dip and still count as not falling.
	floorNoise = 50
)

// memoryTrend follows the memory of one process. Its zero value is ready.
type memoryTrend struct {
	process record.Process
	hourEnd time.Time
	floor   uint64 // of the hour under way
	// rise spans the finished hours since the floor last fell. rising counts those in which it rose.
	rise   record.MemoryGrowth
	rising int
}

// add takes a sample, and returns the growth if there is one. Another process starts afresh.
func (m *memoryTrend) add(p record.Process, now time.Time, bytes uint64) *record.MemoryGrowth {
	if !m.process.Is(p) {
		*m = memoryTrend{process: p, hourEnd: now.Add(time.Hour), floor: bytes}
	}
	if now.Before(m.hourEnd) {
		m.floor = min(m.floor, bytes)
	} else {
		m.endHour()
		m.hourEnd, m.floor = now.Add(time.Hour), bytes
	}
	if rise := m.rise; m.rising >= growingHours && rise.To >= rise.From+max(growingBytes, rise.From/2) {
		return &rise
	}
	return nil
}

func (m *memoryTrend) endHour() {
	last := m.rise.To
	if last == 0 || m.floor < last-last/floorNoise {
		m.rise, m.rising = record.MemoryGrowth{From: m.floor, To: m.floor}, 0
		return
	}
	m.rise.Hours++
	if m.floor > last+last/floorNoise {
		m.rise.To = m.floor
		m.rising++
	}
}

// ExplainGrowth describes g in a sentence.
func ExplainGrowth(g record.MemoryGrowth) string {
	return fmt.Sprintf("The gateway's memory has risen from %s to %s in %d hours, and has not fallen back.",
		humanize.IBytes(g.From), humanize.IBytes(g.To), g.Hours)
}
