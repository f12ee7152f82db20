package evidence

import (
	"testing"
	"time"
)

func TestResetTimeReadsEachProvidersSpelling(t *testing.T) {
	now, local := time.Date(2026, 12, 31, 15, 0, 20, 0, time.UTC), time.FixedZone("here", 3600)
	for resets, want := range map[string]string{
		"2027-01-01T03:00:00Z":          "2027-01-01 03:00",
		"7am (UTC)":                     "2027-01-01 07:01",
		"3pm (UTC)":                     "2026-12-31 15:01", // it has only just passed
		"11:30pm (Europe/Moscow)":       "2026-12-31 20:31",
		"Jan 3, 2027, 4am (UTC)":        "2027-01-03 04:01",
		"Jan 2 at 4pm (America/Recife)": "2027-01-02 19:01",
		"7:31 PM":                       "2026-12-31 18:32",
		"Mar 3rd, 2027 3:05 PM":         "2027-03-03 14:06",
		"2027-01-01 at 00:00 UTC":       "2027-01-01 00:01",
		"":                              "",
		"next week":                     "",
		"7am (Middle_Earth/Shire)":      "",
	} {
		got := ""
		if at, understood := ResetTime(resets, now, local); understood {
			got = at.UTC().Format("2006-01-02 15:04")
		}
		if got != want {
			t.Errorf("%q is %q, want %q", resets, got, want)
		}
	}
}
