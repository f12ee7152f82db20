package watch

import (
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/probes"
)

const (
	// lastingSamples is how many samples in a row tell a state from a spike.
	lastingSamples = 3
	// settledSamples is how many it takes to say that the memory is in order, or what a new gateway's size is.
	settledSamples = 9
	keptSamples    = 129

	// warmSize is as far as a gateway rises by booting and taking its first turns.
	warmSize = 1536 << 20
	// A rise matters if it is of steepRise, or of half the room that is left, and would use that room up within riseHorizon.
	steepRise   = 1 << 30
	riseHorizon = time.Hour
	// riseParts is the number of parts of a rise, in each of which it must go on. A single step is no rise.
	riseParts = 4
)

// memorySample is one look at the memory of the gateway's process.
type memorySample struct {
	at     time.Time
	size   uint64 // resident
	limits []probes.MemoryLimit
}

// memorySamples are the latest samples of one process, oldest first.
type memorySamples []memorySample

func (s memorySamples) latest() memorySample { return s[len(s)-1] }

// lasted reports whether something holds of each of the last n samples.
func (s memorySamples) lasted(n int, holds func(memorySample) bool) bool {
	return len(s) >= n && !slices.ContainsFunc(s[len(s)-n:], func(sample memorySample) bool { return !holds(sample) })
}

// pressure says why the gateway will soon reach a limit. It is empty if it will not.
func (s memorySamples) pressure() string {
	now := s.latest()
	if s.lasted(lastingSamples, func(sample memorySample) bool { return sample.nearLimit(1) != nil }) {
		return fmt.Sprintf("The gateway holds %s, and only %s.", humanize.IBytes(now.size), describeRoom(*now.nearLimit(1)))
	}
	for _, limit := range now.limits {
		for step := 2; step*riseParts < len(s); step *= 2 {
			if from := s[len(s)-1-step*riseParts]; s.roseThroughout(step) && outruns(from, now, limit) {
				return fmt.Sprintf("The gateway's memory has risen from %s to %s in %s, and %s. At this rate that lasts %s.",
					humanize.IBytes(from.size), humanize.IBytes(now.size), prose.Duration(now.at.Sub(from.at)),
					describeRoom(limit), prose.Duration(timeToFill(from, now, limit)))
			}
		}
	}
	return ""
}

// relaxed reports whether the gateway has been free of pressure for a while, and well clear of its limits.
func (s memorySamples) relaxed() bool {
	for back := range min(settledSamples, len(s)) {
		if s[:len(s)-back].pressure() != "" {
			return false
		}
	}
	return s.lasted(settledSamples, func(sample memorySample) bool { return sample.nearLimit(1.5) == nil })
}

// nearLimit returns a limit that leaves less than so many margins, or nil. The margin is a tenth of the limit.
// It is less for a small gateway, to which a few percent of a big machine are plenty.
func (s memorySample) nearLimit(margins float64) *probes.MemoryLimit {
	for _, limit := range s.limits {
		if margin := min(limit.Bytes/10, max(s.size/4, 256<<20)); float64(limit.Free) < margins*float64(margin) {
			return &limit
		}
	}
	return nil
}

// roseThroughout reports whether each of the last parts, of step samples, has had a share of the whole rise.
func (s memorySamples) roseThroughout(step int) bool {
	size := func(partsAgo int) int64 { return int64(s[len(s)-1-partsAgo*step].size) }
	share := max((size(0)-size(riseParts))/(4*riseParts), 1)
	for part := range riseParts {
		if size(part)-size(part+1) < share {
			return false
		}
	}
	return true
}

// outruns reports whether a rise goes beyond a gateway's warming up, and is large and fast enough to reach limit.
func outruns(from, to memorySample, limit probes.MemoryLimit) bool {
	base := max(from.size, min(warmSize, limit.Bytes/3*2))
	return to.size >= base+min(steepRise, limit.Free/2) && timeToFill(from, to, limit) < riseHorizon
}

func timeToFill(from, to memorySample, limit probes.MemoryLimit) time.Duration {
	return time.Duration(float64(to.at.Sub(from.at)) * float64(limit.Free) / float64(to.size-from.size))
}

func describeRoom(limit probes.MemoryLimit) string {
	free, all := humanize.IBytes(limit.Free), humanize.IBytes(limit.Bytes)
	if limit.Cgroup == "" {
		return fmt.Sprintf("%s of the machine's %s is left", free, all)
	}
	return fmt.Sprintf("%s is left of the %s that the cgroup %s may use", free, all, limit.Cgroup)
}
