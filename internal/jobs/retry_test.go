package jobs

import (
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

func TestWhenARunIsTriedAgain(t *testing.T) {
	now := time.Date(2026, 3, 1, 4, 0, 0, 0, time.UTC)
	failed := func(cause record.Cause) record.Run {
		return record.Run{Verdict: record.VerdictFailed, Cause: cause, Attempt: 1, StartedAt: now}
	}
	limited := func(resets string) record.Run {
		run := failed(record.CauseUsageLimit)
		run.Resets = resets
		return run
	}
	transient := failed(record.CauseTransient)
	third, stopped := transient, transient
	third.Attempt, stopped.Verdict = 3, record.VerdictInterrupted
	const never = 0
	for name, tt := range map[string]struct {
		keys  string
		run   record.Run
		usual time.Duration
		want  time.Duration
	}{
		"by default":                    {"", transient, 0, never},
		"a transient cause":             {"retries = 2", transient, 0, 5 * time.Minute},
		"the last attempt":              {"retries = 2", third, 0, never},
		"another cause":                 {"retries = 2", failed(record.CauseExitCode), 0, never},
		"one that is asked for":         {"retries = 2\nretry_on = ['exit_code']", failed(record.CauseExitCode), 0, 5 * time.Minute},
		"one that was stopped":          {"retries = 2\nretry_on = ['any']", stopped, 0, never},
		"a limit that resets":           {"retries = 2", limited("4:30am (UTC)"), 0, 31 * time.Minute},
		"a limit with no end":           {"retries = 2", limited(""), 0, never},
		"a limit past the next slot":    {"retries = 2", limited("7am (UTC)"), 0, never},
		"a delay past the next slot":    {"retries = 2\nretry_delay = '1h'", transient, 0, never},
		"work that would run into that": {"retries = 2\nretry_delay = '50m'", transient, 15 * time.Minute, never},
	} {
		job := configOf(t, hourlyJob+tt.keys).Jobs[0]
		at := retryTime(job, tt.run, tt.usual, retryDeadline(job, tt.run), now)
		if tt.want == never && !at.IsZero() || tt.want != never && !at.Equal(now.Add(tt.want)) {
			t.Errorf("%s: it is tried again at %v, want after %v", name, at, tt.want)
		}
	}
}

func TestAParkedJobMissesNoSlotAndComesBackClean(t *testing.T) {
	s := newFixture(t, "ok_within = '3h'")
	running := s.cfg
	parked := configOf(t, "[gateway]\nkind = 'none'\n"+hourlyJob+"ok_within = '3h'\nenabled = false")
	scheduler := NewScheduler(s.store, s.journal)
	step := func() {
		round, err := scheduler.Step(t.Context(), s.cfg, s.now)
		check(t, err)
		check(t, scheduler.Save(t.Context()))
		if len(round.Orders) > 0 || round.SlotsNotRun {
			t.Errorf("the scheduler decided %+v", round)
		}
	}
	s.ran(record.VerdictFailed, record.CauseAuth)
	s.wants("run_failed")
	s.cfg = parked
	step()
	s.wants("")
	s.now = s.now.Add(10 * time.Hour)
	step()
	s.cfg = running
	s.wants("") // the watchdog may see the config first
	step()
	s.wants("")
	s.now = s.now.Add(4 * time.Hour)
	s.wants("job_stalled")
}

func TestAJobIsNotRetiredByAConfigThatMayBeOutOfDate(t *testing.T) {
	cfg := configOf(t, "")
	history := func(started time.Duration, configured bool) record.JobSummary {
		last := record.Run{StartedAt: cfg.ReadAt.Add(started), Configured: configured}
		return record.JobSummary{Job: "brief", Source: record.SourceClawsup, Last: last}
	}
	if !Retired(history(-time.Second, true), cfg) {
		t.Error("a job whose entry was removed is not retired")
	}
	if Retired(history(time.Second, true), cfg) || Retired(history(-time.Second, false), cfg) {
		t.Error("a job whose entry is new, or that never had one, is retired")
	}
}
