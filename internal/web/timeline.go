package web

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/clawsup/clawsup/internal/headline"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	timelineLength = 24 * time.Hour
	// timelineSlots bounds the drawing. A slot shows its worst state, so the shortest outage is still seen.
	timelineSlots = 288
)

// timeline is the gateway's day. Positions and widths are percentages.
type timeline struct {
	Segments []segment
	Hours    []tick
	Restarts []tick
	Totals   []stateTotal
	// Serving is the share of the watched time in which it took work. It is empty if none was watched.
	Serving string
}

type segment struct {
	X, Width float64
	State    record.GatewayState
	Tone     headline.Tone
	Title    string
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

// drawTimeline lays out spans, which cover the day before now without gaps.
func drawTimeline(spans []record.StateSpan, restarts []time.Time, now time.Time) timeline {
	from := now.Add(-timelineLength)
	position := func(t time.Time) float64 { return math.Round(1e4*float64(t.Sub(from))/float64(timelineLength)) / 100 }
	line := timeline{Segments: segments(spans, from)}
	line.Totals, line.Serving = stateTotals(spans)
	local := from.Local()
	for hour := range 49 {
		at := time.Date(local.Year(), local.Month(), local.Day(), hour, 0, 0, 0, time.Local)
		if x := position(at); hour%4 == 0 && x > 5 && x < 88 { // clear of both ends, and of "now"
			line.Hours = append(line.Hours, tick{x, at.Format("15:04")})
		}
	}
	for _, at := range restarts {
		line.Restarts = append(line.Restarts, tick{position(at), "restart at " + prose.Time(at, now)})
	}
	return line
}

func segments(spans []record.StateSpan, from time.Time) []segment {
	const slot = timelineLength / timelineSlots
	var worst [timelineSlots]*record.StateSpan
	for i, span := range spans {
		for n := max(span.From.Sub(from)/slot, 0); n < timelineSlots && from.Add(n*slot).Before(span.To); n++ {
			if worst[n] == nil || headline.OfGateway(span.State) > headline.OfGateway(worst[n].State) {
				worst[n] = &spans[i]
			}
		}
	}
	percent := func(slots int) float64 { return math.Round(1e5*float64(slots)/timelineSlots) / 1000 }
	var drawn []segment
	for start, end := 0, 0; start < timelineSlots; start = end {
		span := worst[start]
		for end < timelineSlots && worst[end] == span {
			end++
		}
		if span != nil {
			began, lasted := span.From.Local().Format("15:04"), prose.Duration(span.To.Sub(span.From))
			title := fmt.Sprintf("%s from %s for %s", stateName(span.State), began, lasted)
			drawn = append(drawn, segment{percent(start), percent(end - start), span.State, headline.OfGateway(span.State), title})
		}
	}
	return drawn
}

func stateTotals(spans []record.StateSpan) (totals []stateTotal, serving string) {
	spent := map[record.GatewayState]time.Duration{}
	for _, span := range spans {
		spent[span.State] += span.To.Sub(span.From)
	}
	var all time.Duration
	for _, state := range append(record.GatewayStates(), "") {
		all += spent[state]
		if spent[state] > 0 {
			totals = append(totals, stateTotal{stateName(state), headline.OfGateway(state), spent[state]})
		}
	}
	if watched := all - spent[""] - spent[record.GatewayPaused]; watched > 0 {
		up := spent[record.GatewayHealthy] + spent[record.GatewayDegraded]
		serving = fmt.Sprintf("%v%%", math.Floor(1000*float64(up)/float64(watched))/10) // rounded down, so that 100% means no outage
	}
	return totals, serving
}

func stateName(state record.GatewayState) string { return cmp.Or(string(state), "not watched") }
