package schedule

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var zones = []string{
	"UTC", "Asia/Shanghai", "America/New_York", "Europe/Berlin",
	"America/Santiago", "Australia/Lord_Howe", "Africa/Casablanca", "Asia/Kathmandu",
}

func mustParse(t interface{ Fatal(...any) }, text, zoneName string) (Schedule, *time.Location) {
	zone, err := Zone(zoneName)
	if err != nil {
		t.Fatal(err)
	}
	s, err := Parse(text, zone)
	if err != nil {
		t.Fatal(err)
	}
	return s, zone
}

func slots(s Schedule, from time.Time, n int, layout string) string {
	var out []string
	for range n {
		from = s.Next(from)
		out = append(out, from.Format(layout))
	}
	return strings.Join(out, ", ")
}

func TestDaylightSaving(t *testing.T) {
	for _, tt := range []struct{ text, zone, from, want string }{
		{"30 2 * * *", "America/New_York", "2026-03-07T00:00:00Z", "07 02:30 -05, 08 03:00 -04, 09 02:30 -04"},
		{"30 1 * * *", "America/New_York", "2026-10-31T00:00:00Z", "31 01:30 -04, 01 01:30 -04, 02 01:30 -05"},
		{"30 * * * *", "America/New_York", "2026-11-01T05:00:00Z", "01 01:30 -04, 01 01:30 -05, 01 02:30 -05"},
		{"30 * * * *", "America/New_York", "2026-03-08T06:00:00Z", "08 01:30 -05, 08 03:30 -04, 08 04:30 -04"},
		{"0 2,3 * * *", "Europe/Berlin", "2026-03-29T00:00:00Z", "29 03:00 +02, 30 02:00 +02, 30 03:00 +02"},
		{"@daily", "America/Santiago", "2026-09-05T00:00:00Z", "05 00:00 -04, 06 01:00 -03, 07 00:00 -03"},
		{"0 12 * * *", "Europe/Berlin", "2040-12-30T00:00:00Z", "30 12:00 +01, 31 12:00 +01, 01 12:00 +01"},
		{"@every 90m", "UTC", "2026-01-01T00:00:01Z", "01 01:30 +00, 01 03:00 +00, 01 04:30 +00"},
	} {
		s, _ := mustParse(t, tt.text, tt.zone)
		from, _ := time.Parse(time.RFC3339, tt.from)
		if got := slots(s, from, 3, "02 15:04 -07"); got != tt.want {
			t.Errorf("%q in %s: got %s, want %s", tt.text, tt.zone, got, tt.want)
		}
	}
}

func TestSpellings(t *testing.T) {
	thursday := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	for want, texts := range map[string][]string{
		"Sun 4, Sun 11, Sun 18": {
			"0 0 * * 0", "0 0 * * 7", "0 0 * * SUN", "0 0 * * Sunday", "@weekly", "@WEEKLY",
			" 00\t00  * * 07 ", "０ ０ ＊ ＊ ７", "0 0 ? January 7-7",
		},
		"Fri 2, Sat 3, Sun 4": {
			"@daily", "@midnight", "0 0 * * 5-7", "0 0 * * fri-sun", "0 0 * * 0-7", "0 0 * * Mon-Sun", "0 0 * * 5,6,7",
		},
		"Fri 2, Sun 4, Mon 5":    {"0 0 * * 1-7/2"},
		"Mon 5, Sat 10, Mon 12":  {"0 0 10 * mon"},
		"Mon 5, Mon 19, Mon 9":   {"0 0 */2 * mon"},
		"Tue 29, Sun 29, Fri 29": {"0 0 29 2 *"},
	} {
		for _, text := range texts {
			s, _ := mustParse(t, text, "utc")
			if got := slots(s, thursday, 3, "Mon 2"); got != want {
				t.Errorf("%q: got %s, want %s", text, got, want)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"":                        "5 fields",
		"0 0 6 * * *":             "has 6",
		"0 0 30 2 *":              "never comes",
		", 0 * * *":               "never comes",
		"60 0 * * *":              "above maximum",
		"0 0 * * 8":               "above maximum",
		"0 0 * * monkey":          "failed to parse",
		"TZ=UTC":                  "timezone key",
		"@reboot":                 "crontab",
		"@fortnightly":            "unrecognized",
		"@every 5":                "unit",
		"@every 10ms":             "whole seconds",
		strings.Repeat("1,", 300): "longer than",
	} {
		if _, err := Parse(text, time.UTC); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", text, err, want)
		}
	}
	if _, err := Zone("Mars/Olympus"); err == nil {
		t.Error("an unknown zone was accepted")
	}
}

func TestDailyJobRunsOnceEachDayOfTheYear(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hour, minute := rapid.IntRange(0, 23).Draw(t, "hour"), rapid.IntRange(0, 59).Draw(t, "minute")
		s, zone := mustParse(t, fmt.Sprintf("%d %d * * *", minute, hour), rapid.SampledFrom(zones).Draw(t, "zone"))
		year := rapid.IntRange(2024, 2044).Draw(t, "year")
		slot := time.Date(year, 1, 1, 0, 0, 0, 0, zone).Add(-time.Second)
		for day := 1; day <= 366; day++ {
			before := slot
			slot = s.Next(before)
			// The slot is the first moment at which the clock has reached the wanted reading.
			want := time.Date(year, 1, day, hour, minute, 0, 0, time.UTC)
			reading := func(t time.Time) time.Time { return t.UTC().Add(offsetAt(t)) }
			if reading(slot).Before(want) || !reading(slot.Add(-time.Second)).Before(want) || !reading(slot.Add(-time.Hour)).Before(want) {
				t.Fatalf("the slot for %v is %v", want, slot)
			}
			for _, early := range []time.Duration{time.Nanosecond, time.Second, 45 * time.Minute} {
				if got := s.Next(slot.Add(-early)); !got.Equal(slot) {
					t.Fatalf("%v before %v, the next slot is %v", early, slot, got)
				}
			}
		}
	})
}

func TestHourlyJobNeverSkipsOrDoubles(t *testing.T) {
	for _, name := range zones {
		s, zone := mustParse(t, "*/30 * * * *", name)
		slot := time.Date(2026, 1, 1, 0, 0, 0, 0, zone)
		for slot.Year() == 2026 {
			next := s.Next(slot)
			if next.Sub(slot) != 30*time.Minute {
				t.Fatalf("%s: %v follows %v", name, next, slot)
			}
			slot = next
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"50 6 * * *", "0 0 1-7 */2 5-7/2", "@every 5m", "@daily"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		if s, err := Parse(text, time.UTC); err == nil {
			if next := s.Next(now); !next.IsZero() && !next.After(now) {
				t.Errorf("the next slot of %q is %v", text, next)
			}
		}
	})
}
