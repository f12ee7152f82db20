package prose_test

import (
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/prose"
)

func TestSpelling(t *testing.T) {
	noon := time.Date(2026, 3, 4, 12, 0, 5, 0, time.Local)
	for _, tt := range [][2]string{
		{prose.Duration(-time.Second), "0s"},
		{prose.Duration(440 * time.Millisecond), "0.4s"},
		{prose.Duration(42 * time.Second), "42s"},
		{prose.Duration(303 * time.Second), "5m 3s"},
		{prose.Duration(time.Hour + time.Second), "1h"},
		{prose.Duration(52 * time.Hour), "2d 4h"},
		{prose.Ago(noon, noon.Add(-time.Hour)), "just now"},
		{prose.Ago(noon, noon.Add(59*time.Second)), "just now"},
		{prose.Ago(noon, noon.Add(200*time.Second)), "3m ago"},
		{prose.Time(noon, noon.Add(time.Hour)), "12:00:05"},
		{prose.Time(noon, noon.Add(13*time.Hour)), "Mar 4 12:00"},
		{prose.OneLine(" a\r\n\tb "), "a b"},
		{prose.Truncate("早报早报", 3), "早报…"},
		{prose.Truncate("早报早", 3), "早报早"},
		{prose.Printable("a\x1b[2J\r\nb\xff"), "a\ufffd[2J\nb\ufffd"},
	} {
		if tt[0] != tt[1] {
			t.Errorf("got %q, want %q", tt[0], tt[1])
		}
	}
}

func TestRoughlyUsesOneUnit(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second: "0 seconds", time.Minute: "1 minute", 125 * time.Second: "2 minutes", 90 * time.Minute: "90 minutes",
		8*time.Hour - time.Second: "8 hours", 24 * time.Hour: "24 hours", 215 * time.Hour: "9 days",
	} {
		if got := prose.Roughly(d); got != want {
			t.Errorf("%v is %q, want %q", d, got, want)
		}
	}
}
