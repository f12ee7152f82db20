package restart

import (
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

func TestWhoSharesARestart(t *testing.T) {
	stop := time.Now().Add(-time.Minute)
	for _, tt := range []struct {
		name   string
		change func(r, leader *record.Restart)
		want   bool
	}{
		{"asked before the stop", func(_, _ *record.Restart) {}, true},
		{"asked after it", func(r, _ *record.Restart) { r.CreatedAt = stop.Add(time.Second) }, false},
		{"approved after it", func(r, _ *record.Restart) { r.ApprovedAt = stop.Add(time.Second) }, false},
		{"the clock was set back", func(_, l *record.Restart) { l.Starts[0].At = stop.Add(time.Hour) }, false},
		{"the outcome is not known yet", func(_, l *record.Restart) { l.Outcome = "" }, false},
		{"an edit in place before the stop", func(r, _ *record.Restart) { r.ConfigHash = "b" }, true},
		{"another config to apply", func(r, _ *record.Restart) { r.ApplyConfig, r.ConfigHash = true, "b" }, false},
		{"the same one", func(r, l *record.Restart) { r.ApplyConfig, l.ApplyConfig = true, true }, true},
		{"the version that came up", func(r, _ *record.Restart) { r.ExpectVersion = "v2" }, true},
		{"another version", func(r, _ *record.Restart) { r.ExpectVersion = "3" }, false},
		{"a failure for a version that it did not ask for", func(_, l *record.Restart) {
			l.ExpectVersion, l.Outcome = "3", record.RestartFailed
		}, false},
	} {
		r := record.Restart{CreatedAt: stop.Add(-time.Second), ConfigHash: "a"}
		leader := record.Restart{ConfigHash: "a", Starts: []record.Start{{At: stop}}, Outcome: record.RestartCompleted}
		leader.Evidence.Generation.Version = "2"
		tt.change(&r, &leader)
		if canShare(r, leader) != tt.want {
			t.Errorf("%s: canShare is %v", tt.name, !tt.want)
		}
	}
}
