package watch

import (
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

const (
	// firstLimit is for a machine with no history.
	firstLimit = 1_000_000
	// timesUsual is how far above the usual the spend may go.
	timesUsual = 3
	// A machine that has spent little in each of quietHours or more gets timesBusiest its busiest hour, but no less than lowestLimit.
	quietHours   = 72
	timesBusiest = 10
	lowestLimit  = 250_000

	// usualHours is how many hours must have reached a level for it to be usual at any time of day.
	usualHours = 16
	// runawayAfter is how long the spend may stay high and still become the usual, as a day's work does.
	runawayAfter = 12 * time.Hour
)

// usualLimit is the most that the last hour may hold on a machine with this history, when the owner has set no limit.
func usualLimit(history []record.HourOfSpend, now time.Time) int64 {
	hours := ordinaryHours(history, now)
	var all []int64
	for _, h := range hours {
		all = append(all, h.Tokens)
	}
	least := int64(firstLimit)
	if len(all) >= quietHours {
		least = min(max(timesBusiest*slices.Max(all), lowestLimit), firstLimit)
	}
	return max(least, timesUsual*nthHighest(all, usualHours), timesUsual*nthHighest(peaksAtThisTime(hours, now), 2))
}

// ordinaryHours leaves out each runaway, and the latest hours, which may be the start of one.
func ordinaryHours(hours []record.HourOfSpend, now time.Time) (ordinary []record.HourOfSpend) {
	for len(hours) > 0 {
		n := 1
		for n < len(hours) && hours[n-1].High && hours[n].High && hours[n].Start.Sub(hours[n-1].Start) <= 2*time.Hour {
			n++
		}
		if last := hours[n-1].Start; last.Sub(hours[0].Start) < runawayAfter && now.Sub(last) >= runawayAfter {
			ordinary = append(ordinary, hours[:n]...)
		}
		hours = hours[n:]
	}
	return ordinary
}

// peaksAtThisTime returns each earlier day's highest hour around this time of day. What two days share is a job or a habit.
func peaksAtThisTime(hours []record.HourOfSpend, now time.Time) []int64 {
	// The last hour spans two of the clock's, and a job may move by one more, as when summer time begins.
	const before, after = 3 * time.Hour, time.Hour
	peaks := make([]int64, spendHistory/day+2)
	for _, h := range hours {
		if ago := now.Add(after).Sub(h.Start); ago%day <= before+after && int(ago/day) < len(peaks) {
			peaks[ago/day] = max(peaks[ago/day], h.Tokens)
		}
	}
	return peaks
}

// nthHighest is 0 if there are fewer than n values.
func nthHighest(values []int64, n int) int64 {
	if len(values) < n {
		return 0
	}
	return slices.Sorted(slices.Values(values))[len(values)-n]
}
