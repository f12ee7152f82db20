package config

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func auditTimes(a Audit, day string) string {
	noon, _ := time.ParseInLocation(time.DateTime, day+" 12:00:00", a.Zone())
	var spelled []string
	for _, at := range a.TimesOn(noon, 0) {
		spelled = append(spelled, at.Format("15:04:05"))
	}
	return strings.Join(spelled, " ")
}

func TestAuditTimesAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"":                    "07:00:00 08:00:00 09:00:00 11:00:00 15:00:00 21:00:00",
		"[audit]\ntimes = []": "",
		"[audit]\ntimes = ['21:00', '7:05', ' 07:05 ', '０９：３０', '23:59:30']\nsummary = 'Findings'": "07:05:00 09:30:00 21:00:00 23:59:30",
	} {
		if got := auditTimes(parse(t, text).Audit, "2026-06-01"); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestAuditTimeComesOnceWhenTheClocksChange(t *testing.T) {
	a := parse(t, "[audit]\ntimes = ['02:30']\ntimezone = 'Europe/Berlin'").Audit
	for _, day := range []string{"2026-03-29", "2026-10-25"} {
		if got := auditTimes(a, day); len(strings.Fields(got)) != 1 {
			t.Errorf("%s has %q", day, got)
		}
	}
}

func TestAuditRefusesWhatCannotWork(t *testing.T) {
	for _, bad := range []string{"24:00", "7pm", "7", "", "07:60"} {
		refuses(t, fmt.Sprintf("[audit]\ntimes = [%q]", bad), "line 2", "24-hour clock")
	}
	refuses(t, "[audit]\ntimes = ["+strings.Repeat("'07:00',", 97)+"]", "limit is 96")
	refuses(t, "[audit]\nsummary = 'some'", "findings")
	refuses(t, "[audit]\ntimezone = 'Mars'", "IANA")
	refuses(t, "[audit]\nreviewer = []", "names no program")
	refuses(t, "[audit]\nreviewer_daily_limit = -1", "negative")
	refuses(t, "[audit]\nkeep = '1h'", "at least")
}
