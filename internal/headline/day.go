package headline

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// DayLength is how far back a Day looks.
const DayLength = 24 * time.Hour

// Day is what the last 24 hours held.
type Day struct {
	// Spans are the gateway's states, oldest first and without gaps.
	Spans []record.StateSpan
	// Requested and Recovered are when the gateway was restarted, on request and by the watch.
	Requested, Recovered []time.Time
	// Waiting are the restarts that wait for the owner's approval, whenever they were asked for.
	Waiting []record.Restart
	Runs    []record.RunCount
	// Tokens is nil if none are counted, as for a gateway that does not tell.
	Tokens *int64
}

// ReadDay returns as much of the day before now as can be read, and an error if that is not all.
func ReadDay(ctx context.Context, st *store.Store, now time.Time) (Day, error) {
	from := now.Add(-DayLength)
	spans, spansErr := st.Timeline(ctx, from, now)
	requested, requestedErr := st.RestartTimes(ctx, false, from, now)
	recovered, recoveredErr := st.RestartTimes(ctx, true, from, now)
	open, openErr := st.OpenRestarts(ctx)
	runs, runsErr := st.RunCounts(ctx, from, now)
	spend, spendErr := st.Spend(ctx)
	day := Day{Spans: spans, Requested: requested, Recovered: recovered, Runs: runs, Tokens: tokensSince(spend, from)}
	day.Waiting = slices.DeleteFunc(open, func(r record.Restart) bool { return r.State != record.RestartAwaitingApproval })
	if err := cmp.Or(spansErr, requestedErr, recoveredErr, openErr, runsErr, spendErr); err != nil {
		return day, fmt.Errorf("cannot read the history: %w", err)
	}
	return day, nil
}

// tokensSince adds up the hours of the clock that began after from.
func tokensSince(spend record.Spend, from time.Time) *int64 {
	if spend.Floor.IsZero() {
		return nil
	}
	var tokens int64
	for _, hour := range spend.Hours {
		if hour.Start.After(from) {
			tokens += hour.Tokens
		}
	}
	return &tokens
}

// Work sorts a day's runs by what they show. A run that was skipped, or is still running, shows nothing.
type Work struct{ Proven, Unverified, NothingToDo, Wrong int }

// Work counts the day's runs.
func (d Day) Work() (w Work) {
	for _, count := range d.Runs {
		switch {
		case count.Unverified:
			w.Unverified += count.Runs
		case count.Verdict == record.VerdictOK:
			w.Proven += count.Runs
		case count.Verdict == record.VerdictHold:
			w.NothingToDo += count.Runs
		case ofVerdict(count.Verdict) >= Warn:
			w.Wrong += count.Runs
		}
	}
	return w
}

// TimeIn is how long the gateway spent in any of the states.
func (d Day) TimeIn(states ...record.GatewayState) (total time.Duration) {
	for _, span := range d.Spans {
		if slices.Contains(states, span.State) {
			total += span.To.Sub(span.From)
		}
	}
	return total
}

// Watched is how much of the day a daemon was there to see.
func (d Day) Watched() time.Duration { return d.TimeIn(record.GatewayStates()...) }

// Outage is a stretch in which the gateway took no work, and was down, hung or stopped for some of it. A restart that goes well is none.
type Outage struct {
	From, To time.Time
	// Fault means that it was down or hung, and not only stopped by its owner.
	Fault bool
	// Over means that the gateway has been seen to serve since.
	Over bool
}

// Length is how much of the outage lies in the day.
func (o Outage) Length() time.Duration { return o.To.Sub(o.From) }

// Outages lists the day's, oldest first. A pause, or a time that nobody watched, is no part of one.
func (d Day) Outages() (outages []Outage) {
	var stretch Outage
	counts := false
	end := func() {
		if counts {
			outages = append(outages, stretch)
		}
		stretch, counts = Outage{}, false
	}
	for _, span := range d.Spans {
		switch span.State {
		case record.GatewayHealthy, record.GatewayDegraded:
			end()
			for n := len(outages) - 1; n >= 0 && !outages[n].Over; n-- {
				outages[n].Over = true
			}
		case record.GatewayPaused, "":
			end()
		default:
			stretch.From, stretch.To = cmp.Or(stretch.From, span.From), span.To
			stretch.Fault = stretch.Fault || OfGateway(span.State) == Bad
			counts = counts || stretch.Fault || span.State == record.GatewayStopped
		}
	}
	end()
	return outages
}

// longestGap is the longest time that nobody watched, after somebody had. It is zero if there is none.
func (d Day) longestGap() (gap record.StateSpan) {
	for n, span := range d.Spans {
		if n > 0 && span.State == "" && span.To.Sub(span.From) > gap.To.Sub(gap.From) {
			gap = span
		}
	}
	return gap
}
