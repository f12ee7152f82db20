// Package schedule turns cron expressions into moments, with fixed rules for
// the hours that daylight saving skips and repeats.
package schedule

import (
	"time"

	"github.com/robfig/cron/v3"
)

// Schedule is a series of moments, called slots. The zero value has none.
type Schedule struct {
	// wall matches readings of a clock. It works in UTC, where none is skipped or repeated.
	wall  *cron.SpecSchedule
	zone  *time.Location
	every time.Duration
}

// IsZero reports whether s has no slots.
func (s Schedule) IsZero() bool { return s.wall == nil && s.every == 0 }

// Interval returns the period of an "@every" schedule, and 0 for any other.
func (s Schedule) Interval() time.Duration { return s.every }

// Next returns the first slot after t, or the zero time if there is none.
//
// A time that the clocks skip comes at the moment they jump, and a time that
// they repeat comes only the first time round. A schedule for every hour of
// the day just follows the clock. Intervals count from the Unix epoch, so that
// restarts do not shift them.
func (s Schedule) Next(t time.Time) time.Time {
	switch {
	case s.every > 0:
		period := int64(s.every / time.Second)
		return time.Unix((t.Unix()/period+1)*period, 0).In(s.zone)
	case s.wall == nil:
		return time.Time{}
	}
	hourly := s.wall.Hour&allHours == allHours
	// Each round searches one stretch of time in which the zone's offset is constant.
	for from := t.Truncate(time.Second).Add(time.Second).In(s.zone); ; {
		offset := offsetAt(from)
		reading := s.wall.Next(from.UTC().Add(offset - time.Second))
		if reading.IsZero() {
			return time.Time{}
		}
		slot := reading.Add(-offset).In(s.zone)
		start, end := from.ZoneBounds()
		if !end.IsZero() && !end.After(from) {
			end = from.Add(24 * time.Hour) // ZoneBounds ends a leap year a day early
		}
		if !hourly && !start.IsZero() {
			jump := offset - offsetAt(start.Add(-time.Second))
			if jump > 0 && from.Equal(start) && s.wall.Next(start.UTC().Add(offset-jump-time.Second)).Before(reading) {
				return start
			}
			if repeatEnds := start.Add(-jump); slot.Before(repeatEnds) {
				from = repeatEnds
				continue
			}
		}
		if end.IsZero() || slot.Before(end) {
			return slot
		}
		from = end
	}
}

func offsetAt(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}
