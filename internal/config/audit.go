package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/width"

	"github.com/clawsup/clawsup/internal/schedule"
)

// Summary says which audits send a summary.
type Summary string

// The values of audit.summary.
const (
	SummaryAlways   Summary = "always"
	SummaryFindings Summary = "findings"
	SummaryNever    Summary = "never"
)

// maxAuditTimes is one every quarter of an hour.
const maxAuditTimes = 96

// Audit is the [audit] table.
type Audit struct {
	Times    []string `toml:"times"`
	Timezone string   `toml:"timezone"`
	Grace    Duration `toml:"grace"`
	// Adaptive lets the density of incidents add and drop audits.
	Adaptive bool     `toml:"adaptive"`
	Summary  Summary  `toml:"summary"`
	Keep     Duration `toml:"keep"`

	Reviewer           Command  `toml:"reviewer"`
	ReviewerTimeout    Duration `toml:"reviewer_timeout"`
	ReviewerDailyLimit int      `toml:"reviewer_daily_limit"`

	clockTimes []time.Time // Times, in order, on the zero date
	zone       *time.Location
}

// Zone is the zone of the times, of the audit's day, and of every time in a checkpoint.
func (a Audit) Zone() *time.Location { return cmp.Or(a.zone, time.Local) }

// TimesOn returns the fixed times of the day that is some days after t's, in order.
func (a Audit) TimesOn(t time.Time, days int) []time.Time {
	year, month, day := t.In(a.Zone()).Date()
	times := make([]time.Time, len(a.clockTimes))
	for i, r := range a.clockTimes {
		times[i] = time.Date(year, month, day+days, r.Hour(), r.Minute(), r.Second(), 0, a.Zone())
	}
	slices.SortFunc(times, time.Time.Compare) // one that the clocks skip has moved by an hour
	return slices.CompactFunc(times, time.Time.Equal)
}

func (a *Audit) check(c checker) {
	if !c.has("times") {
		a.Times = []string{"07:00", "08:00", "09:00", "11:00", "15:00", "21:00"}
	}
	if len(a.Times) > maxAuditTimes {
		c.fail("times", "has %d times, and the limit is %d; remove some", len(a.Times), maxAuditTimes)
		return
	}
	for _, text := range a.Times {
		clock, layout := strings.TrimSpace(width.Fold.String(text)), "15:04"
		if strings.Count(clock, ":") == 2 {
			layout = time.TimeOnly
		}
		parsed, err := time.Parse(layout, clock)
		if err != nil {
			c.fail("times", `has %q; write each time on the 24-hour clock, from "00:00" to "23:59"`, text)
		}
		a.clockTimes = append(a.clockTimes, parsed)
	}
	var err error
	a.zone, err = schedule.Zone(a.Timezone)
	c.failOn("timezone", err)
	c.atLeast("grace", a.Grace, time.Second)
	oneOf(c, "summary", &a.Summary, SummaryAlways, SummaryFindings, SummaryNever)
	c.atLeast("keep", a.Keep, 24*time.Hour)
	c.command("reviewer", a.Reviewer)
	c.atLeast("reviewer_timeout", a.ReviewerTimeout, minInterval)
	if a.ReviewerDailyLimit < 0 {
		c.fail("reviewer_daily_limit", "cannot be negative; use 0 to keep the reviewer from running")
	}
}
