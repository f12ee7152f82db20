package evidence

import (
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/schedule"
)

// wordsSlack covers the seconds that a provider leaves out of a time of day, and a clock that is a little off.
const wordsSlack = time.Minute

var (
	resetZone = pattern.New(`\s*(?:\(([\w/+-]+)\)|\b(UTC))$`)
	// resetFiller is what the spellings differ in: "Mar 3rd, 2026 3:05 PM" and "Mar 3, 2026 at 3:05pm".
	resetFiller = pattern.New(`(\d)(?:st|nd|rd|th)\b|,| at\b|(\d) ([ap]m)`)
)

// ResetTime returns when a usage limit ends, from the Resets of a run that ended at now. A time with no zone is in local.
func ResetTime(resets string, now time.Time, local *time.Location) (_ time.Time, understood bool) {
	if at, err := time.Parse(time.RFC3339, resets); err == nil {
		return at, true
	}
	zone := local
	if m := resetZone().FindStringSubmatch(resets); m != nil {
		var err error
		if zone, err = schedule.Zone(m[1] + m[2]); err != nil {
			return time.Time{}, false
		}
		resets = strings.TrimSuffix(resets, m[0])
	}
	resets = resetFiller().ReplaceAllString(strings.ToLower(resets), "$1$2$3")
	for _, date := range []string{"", "Jan 2 ", "Jan 2 2006 ", "2006-01-02 "} {
		for _, clock := range []string{"3pm", "3:04pm", "15:04"} {
			if at, err := time.Parse(date+clock, resets); err == nil {
				return nextTimeLike(at, date != "", now.In(zone)).Add(wordsSlack), true
			}
		}
	}
	return time.Time{}, false
}

// nextTimeLike fills in the day or the year that a time lacks, so that it is the next such time or has only just passed.
func nextTimeLike(at time.Time, hasDay bool, now time.Time) time.Time {
	const justPassed = 10 * time.Minute
	on := func(year int, month time.Month, day int) time.Time {
		return time.Date(year, month, day, at.Hour(), at.Minute(), 0, 0, now.Location())
	}
	first, second := on(now.Date()), on(now.AddDate(0, 0, 1).Date())
	switch {
	case hasDay && at.Year() > 0:
		return on(at.Date())
	case hasDay:
		first, second = on(now.Year(), at.Month(), at.Day()), on(now.Year()+1, at.Month(), at.Day())
	}
	if now.Sub(first) > justPassed {
		return second
	}
	return first
}
