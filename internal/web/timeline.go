package web

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/headline"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	// timelineSlots bounds the drawing. A slot shows its worst state, so the shortest outage is still seen.
	timelineSlots = 288
	// shortestMeasured is how long the gateway must have been watched for a share of that time to say anything.
	shortestMeasured = time.Hour
)

// timeline is the gateway's day. Positions and widths are percentages.
type timeline struct {
	Segments []segment
	Hours    []tick
	Restarts []float64
	Totals   []stateTotal
	// Coverage says how long it was watched, and for what share of that it took work.
	Coverage string
}

type segment struct {
	X, Width float64
	State    record.GatewayState
	Tone     headline.Tone
}

type tick struct {
	X     float64
	Label string
}

type stateTotal struct {
	State string
	Tone  headline.Tone
	Time  time.Duration
}

func drawTimeline(day headline.Day, now time.Time) timeline {
	from := now.Add(-headline.DayLength)
	position := func(t time.Time) float64 {
		return math.Round(1e4*float64(t.Sub(from))/float64(headline.DayLength)) / 100
	}
	line := timeline{Segments: segments(day.Spans, from), Totals: stateTotals(day), Coverage: coverage(day)}
	local := from.Local()
	for hour := range 49 {
		at := time.Date(local.Year(), local.Month(), local.Day(), hour, 0, 0, 0, time.Local)
		if x := position(at); hour%4 == 0 && x > 5 && x < 88 { // clear of both ends, and of "now"
			line.Hours = append(line.Hours, tick{x, at.Format("15:04")})
		}
	}
	for _, at := range slices.Concat(day.Requested, day.Recovered) {
		line.Restarts = append(line.Restarts, math.Round(2*position(at))/2) // those that would overlap are one mark
	}
	slices.Sort(line.Restarts)
	line.Restarts = slices.Compact(line.Restarts)
	return line
}

func segments(spans []record.StateSpan, from time.Time) []segment {
	const slot = headline.DayLength / timelineSlots
	var worst [timelineSlots]record.GatewayState
	for _, span := range spans {
		for n := max(span.From.Sub(from)/slot, 0); n < timelineSlots && from.Add(n*slot).Before(span.To); n++ {
			if headline.OfGateway(span.State) > headline.OfGateway(worst[n]) {
				worst[n] = span.State
			}
		}
	}
	percent := func(slots int) float64 { return math.Round(1e5*float64(slots)/timelineSlots) / 1000 }
	var drawn []segment
	for start, end := 0, 0; start < timelineSlots; start = end {
		state := worst[start]
		for end < timelineSlots && worst[end] == state {
			end++
		}
		drawn = append(drawn, segment{percent(start), percent(end - start), state, headline.OfGateway(state)})
	}
	return drawn
}

func stateTotals(day headline.Day) (totals []stateTotal) {
	for _, state := range append(record.GatewayStates(), "") {
		if spent := day.TimeIn(state); spent > 0 {
			totals = append(totals, stateTotal{cmp.Or(string(state), "not watched"), headline.OfGateway(state), spent})
		}
	}
	return totals
}

// coverage leaves the pauses out of the share, which is rounded down so that 100% means no outage.
func coverage(day headline.Day) string {
	watched := "watched for " + prose.Roughly(day.Watched())
	measured := day.Watched() - day.TimeIn(record.GatewayPaused)
	if measured < shortestMeasured {
		return watched
	}
	serving := day.TimeIn(record.GatewayHealthy, record.GatewayDegraded)
	return fmt.Sprintf("%s, serving %v%%", watched, math.Floor(1000*float64(serving)/float64(measured))/10)
}
