package watch

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/probes"
)

// ramp is n samples that go evenly from one size to another, in MiB.
func ramp(from, to, n int) (sizes []int) {
	for i := range n {
		sizes = append(sizes, from+(to-from)*(i+1)/n)
	}
	return sizes
}

func steady(size, n int) []int { return ramp(size, size, n) }

// sampleSizes judges a sample of each size, 15 s apart, under a limit of which others take some. All are in MiB.
func sampleSizes(t *testing.T, c *memoryCheck, limit, others int, sizes []int) {
	for _, size := range sizes {
		at := time.Now()
		if len(c.samples) > 0 {
			at = c.samples.latest().at.Add(longestMemoryTick)
		}
		limits := []probes.MemoryLimit{{Bytes: uint64(limit) << 20, Free: uint64(limit-others-size) << 20}}
		c.add(record.Process{PID: 7}, memorySample{at: at, size: uint64(size) << 20, limits: limits})
		check(t, c.judge(t.Context()))
	}
}

func TestMemoryIsHighOnlyWhenALimitWillSoonBeReached(t *testing.T) {
	warmUp := slices.Concat(ramp(100, 700, 3), ramp(700, 1300, 10), steady(1300, 10))
	for name, tt := range map[string]struct {
		limit, others int
		sizes         []int
		want          string
	}{
		"booting and the first turns":     {2048, 150, warmUp, ""},
		"a slow warming up":               {3072, 150, ramp(300, 1550, 128), ""},
		"big and steady on a big machine": {65536, 4000, steady(12000, 200), ""},
		"a big machine that others fill":  {65536, 62000, warmUp, ""},
		"one short spike to the limit":    {2048, 0, slices.Concat(warmUp, steady(2000, 2), steady(1300, 20)), ""},
		"one step up":                     {8192, 0, slices.Concat(warmUp, ramp(1300, 4000, 2), steady(4000, 130)), ""},
		"collecting garbage":              {3072, 0, slices.Repeat(ramp(1900, 2200, 12), 15), ""},
		"a rise with days of room":        {65536, 0, slices.Concat(warmUp, ramp(1300, 4000, 120)), ""},

		"close to the limit":         {2048, 600, warmUp, "The gateway holds 1.3 GiB, and only 148 MiB of the machine's 2.0 GiB is left."},
		"big and close":              {16384, 0, steady(15000, 3), "only 1.4 GiB"},
		"gigabytes in minutes":       {24576, 3000, slices.Concat(warmUp, ramp(1300, 4300, 20)), "has risen from 1.4 GiB to 2.6 GiB in 2m"},
		"a rise from the start":      {8192, 0, ramp(300, 3300, 12), "At this rate that lasts"},
		"a rise under a small limit": {400, 0, ramp(20, 330, 30), "has risen"},
	} {
		t.Run(name, func(t *testing.T) {
			c := &memoryCheck{Monitor: newMonitor(t, "")}
			sampleSizes(t, c, tt.limit, tt.others, tt.sizes)
			got, err := c.Store.LatestIncident(t.Context(), incident.MemoryHigh.Code, subjectGateway, "")
			check(t, err)
			if (got.ID == "") != (tt.want == "") || !strings.Contains(got.Detail, tt.want) {
				t.Errorf("got %q, want %q", got.Detail, tt.want)
			}
		})
	}
}

func TestHighMemoryEndsOnlyWellClearOfTheLimit(t *testing.T) {
	c := &memoryCheck{Monitor: newMonitor(t, "")}
	sampleSizes(t, c, 1000, 0, slices.Concat(steady(950, 3), steady(880, 20)))
	wantPresent(t, c.Monitor, incident.MemoryHigh, "gateway")

	c = &memoryCheck{Monitor: c.Monitor} // a new daemon, or a new gateway
	sampleSizes(t, c, 1000, 0, steady(500, settledSamples-1))
	wantPresent(t, c.Monitor, incident.MemoryHigh, "gateway")
	sampleSizes(t, c, 1000, 0, steady(500, 1))
	wantPresent(t, c.Monitor, incident.MemoryHigh)

	pause(t, c.Monitor)
	sampleSizes(t, c, 1000, 0, steady(950, 5))
	wantPresent(t, c.Monitor, incident.MemoryHigh)
}

func TestHighMemoryExplainsGrowingMemory(t *testing.T) {
	c := &memoryCheck{Monitor: newMonitor(t, "")}
	growing := record.Machine{GatewayMemory: 1, Growth: &record.MemoryGrowth{From: 1, To: 2, Hours: 6}}
	c.reportResources(t.Context(), growing, sampleTick)
	sampleSizes(t, c, 1000, 0, steady(950, 3))
	c.reportResources(t.Context(), growing, sampleTick)
	open, err := c.Store.OpenIncidents(t.Context())
	if err != nil || len(open) != 1 || open[0].Code != incident.MemoryHigh.Code {
		t.Errorf("got %+v, %v", open, err)
	}
}

func TestARestartForMemoryNeverLoops(t *testing.T) {
	now := time.Now()
	ended := func(state record.RestartState, ago time.Duration) record.Restart {
		return record.Restart{State: state, EndedAt: now.Add(-ago)}
	}
	const futile = "a fresh gateway is above 1000 bytes"
	for name, tt := range map[string]struct {
		last        record.Restart
		aboveFor    time.Duration
		state, want string
	}{
		"the first time":            {want: stateHigh},
		"above again hours later":   {last: ended(record.RestartCompleted, 2*time.Hour), want: stateHigh},
		"above again soon":          {last: ended(record.RestartCompleted, 20*time.Minute), want: "above again"},
		"above from the start":      {last: ended(record.RestartCompleted, 2*time.Hour), aboveFor: 119 * time.Minute, want: futile},
		"and under a new daemon":    {state: futile, want: futile},
		"and under another setting": {state: "a fresh gateway is above 10000 bytes", want: stateHigh},
		"refused lately":            {last: ended(record.RestartRefused, time.Minute), aboveFor: time.Hour, want: "not restarted"},
		"refused an hour ago":       {last: ended(record.RestartRefused, time.Hour), aboveFor: 2 * time.Hour, want: stateHigh},
	} {
		e := excess{size: 2000, setting: 1000, now: now, tick: longestMemoryTick}
		e.since, e.last, e.state = now.Add(-tt.aboveFor), tt.last, tt.state
		if report, restartIt := e.decide(); report.State != tt.want || restartIt != (tt.want == stateHigh) {
			t.Errorf("%s: got %+v and %v, want the state %q", name, report, restartIt, tt.want)
		}
	}
}
