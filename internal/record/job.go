package record

import (
	"slices"
	"time"
)

// The stored metrics of jobs. job_zero_work_total is SeriesJobRuns with that verdict.
const (
	SeriesJobRuns     = "job_runs_total"       // labels: the job's name, the verdict
	SeriesJobDuration = "job_duration_seconds" // label: the job's name
	// Only the gateway's runs have these two.
	SeriesJobTokens    = "job_tokens_total"    // labels: the job's name, the model that answered
	SeriesJobFallbacks = "job_fallbacks_total" // label: the job's name

	// MaxJobNames is how many jobs that are not configured are counted under their own names. Later ones share OtherJobs.
	MaxJobNames = 500
	OtherJobs   = "(other)"
)

// GatewayJobLabel tells one of the gateway's jobs from one of clawsup's that has the same name.
func GatewayJobLabel(name string) string { return name + " (gateway)" }

// durationsKept is how many recent runs a job's usual and worst durations come from.
const durationsKept = 50

// JobKey tells jobs apart, since one of the gateway's may have the name of one of clawsup's.
type JobKey struct {
	Name   string
	Source Source
}

// JobSummary is what a job's finished runs add up to. It outlives their
// pruning. The runs in it keep the Delivery that they finished with.
type JobSummary struct {
	Job      string    `json:"job"`
	Source   Source    `json:"source"`
	FirstRun time.Time `json:"first_run"`
	// Runs counts every record so far, pruned or not.
	Runs int `json:"runs"`
	// Last is the latest record, which may be of a slot that was skipped or missed.
	Last Run `json:"last"`
	// LastID, LastStarted and LastEnded belong to the latest run that really started.
	LastID      string    `json:"last_id,omitempty"`
	LastStarted time.Time `json:"last_started,omitzero"`
	LastEnded   time.Time `json:"last_ended,omitzero"`
	// LastSuccess is when the latest ok ended, and LastGood the latest ok or hold.
	LastSuccess time.Time `json:"last_success,omitzero"`
	LastGood    time.Time `json:"last_good,omitzero"`
	// LastProven is when the latest proven run ended. A stored summary may lack it, so read it with ProvenAt.
	LastProven time.Time `json:"last_proven,omitzero"`
	// Evidence is that of the latest ok.
	Evidence []Evidence `json:"evidence,omitempty"`
	// BadRuns holds the latest run of each verdict and cause since the last good run, oldest first.
	BadRuns []Run `json:"troubles,omitempty"`
	// Retrying is the latest run that started, if that has failed and waits for its next attempt. It is not among BadRuns.
	Retrying *Run `json:"retrying,omitempty"`
	// ClearedAt is when the owner last dismissed its bad runs. Forgotten means that they retired the job, and that it has not run since.
	ClearedAt time.Time `json:"cleared_at,omitzero"`
	Forgotten bool      `json:"forgotten,omitempty"`
	// These are the recent durations, in seconds, of the runs that were ok and of the others.
	OKDurations    []float64 `json:"successes,omitempty"`
	OtherDurations []float64 `json:"attempts,omitempty"`
}

// Add takes in a finished run. Runs may arrive in any order.
func (s *JobSummary) Add(r Run, now time.Time) {
	ended := r.EndedAt()
	// A time in the future was written before the clock stepped back, so it must not count as later than this run.
	isNewerThan := func(t time.Time) bool { return !ended.Before(t) || t.After(now) && !ended.After(now) }
	s.Job, s.Source, s.LastProven = r.Job, r.Source, s.ProvenAt()
	if r.Proven() && isNewerThan(s.LastProven) {
		s.LastProven = ended
	}
	s.Runs++
	if s.Runs == 1 || r.StartedAt.Before(s.FirstRun) {
		s.FirstRun = r.StartedAt
	}
	if isNewerThan(s.Last.EndedAt()) || s.Last.ID == r.ID {
		s.Last = r
	}
	s.Forgotten = s.Forgotten && !r.StartedAt.After(s.ClearedAt) && !s.ClearedAt.After(now)
	if r.Verdict.Started() && isNewerThan(s.LastEnded) {
		s.LastID, s.LastStarted, s.LastEnded = r.ID, r.StartedAt, ended
		s.Retrying = nil
		if !r.RetryAt.IsZero() {
			s.Retrying = &r
		}
	}
	if r.Verdict == VerdictOK {
		s.OKDurations = keepRecent(s.OKDurations, r.DurationSeconds)
		if isNewerThan(s.LastSuccess) {
			s.LastSuccess, s.Evidence = ended, r.Evidence
		}
	} else if r.Verdict.Started() {
		s.OtherDurations = keepRecent(s.OtherDurations, r.DurationSeconds)
	}
	if isNewerThan(s.LastGood) {
		s.trackTrouble(r, isNewerThan)
	}
}

// ProvenAt is when the latest proven run ended. It is zero if none is known.
func (s JobSummary) ProvenAt() time.Time {
	if s.LastProven.IsZero() && s.Last.Proven() {
		return s.LastSuccess
	}
	return s.LastProven
}

// trackTrouble updates BadRuns with a run that is newer than the last good one.
func (s *JobSummary) trackTrouble(r Run, isNewerThan func(time.Time) bool) {
	if r.Verdict.Good() {
		s.LastGood = r.EndedAt()
		s.BadRuns = slices.DeleteFunc(s.BadRuns, func(t Run) bool { return isNewerThan(t.EndedAt()) })
		return
	}
	if s.Forgotten || !r.RetryAt.IsZero() {
		return
	}
	alike := func(t Run) bool { return t.Verdict == r.Verdict && t.Cause == r.Cause }
	if i := slices.IndexFunc(s.BadRuns, alike); i < 0 || isNewerThan(s.BadRuns[i].EndedAt()) {
		s.BadRuns = append(slices.DeleteFunc(s.BadRuns, alike), r)
		slices.SortStableFunc(s.BadRuns, func(a, b Run) int { return a.EndedAt().Compare(b.EndedAt()) })
	}
}

// GiveUpRetry makes the run that waits for its retry the last attempt, and returns it.
func (s *JobSummary) GiveUpRetry() Run {
	run := *s.Retrying
	run.RetryAt, run.Process = time.Time{}, Process{}
	s.Retrying = nil
	if s.Last.ID == run.ID {
		s.Last = run
	}
	s.trackTrouble(run, func(time.Time) bool { return true })
	return run
}

// Clear dismisses the bad runs so far.
func (s *JobSummary) Clear(now time.Time) {
	s.BadRuns, s.Retrying, s.ClearedAt = nil, nil, now.Round(0)
}

// Cleared reports whether the latest run has been dismissed.
func (s JobSummary) Cleared() bool {
	return !s.ClearedAt.IsZero() && !s.Last.EndedAt().After(s.ClearedAt)
}

func keepRecent(durations []float64, latest float64) []float64 {
	return append(durations[max(0, len(durations)+1-durationsKept):], latest)
}

// UsualDuration is the median duration of the recent runs that were ok, or 0 if there is none.
func (s JobSummary) UsualDuration() time.Duration {
	if len(s.OKDurations) == 0 {
		return 0
	}
	return seconds(slices.Sorted(slices.Values(s.OKDurations))[len(s.OKDurations)/2])
}

// LongestDuration is the longest recent run. It is 0 until one was ok, since quick
// failures say nothing about how long the work takes.
func (s JobSummary) LongestDuration() time.Duration {
	if len(s.OKDurations) == 0 {
		return 0
	}
	return seconds(slices.Max(slices.Concat(s.OKDurations, s.OtherDurations)))
}

// JobWatch is how far the scheduler has followed a configured job.
type JobWatch struct {
	Job string
	// Schedule spells the schedule that Cursor belongs to. When it changes, the watch starts afresh.
	Schedule string
	Since    time.Time
	// Cursor is the moment up to which every slot has been dealt with.
	Cursor time.Time
}

// JobStatus is one job's line in the status.
type JobStatus struct {
	Name     string `json:"name"`
	Source   Source `json:"source"`
	Schedule string `json:"schedule,omitempty"`
	External bool   `json:"external,omitempty"`
	Parked   bool   `json:"parked,omitempty"`
	Running  bool   `json:"running"`
	// Verdict is that of the last finished run, and empty before the first.
	Verdict      Verdict   `json:"verdict"`
	Cause        Cause     `json:"cause,omitempty"`
	Detail       string    `json:"detail,omitempty"`
	Unverified   bool      `json:"unverified,omitempty"`
	Warning      string    `json:"warning,omitempty"`
	LastRunAt    time.Time `json:"last_run_at,omitzero"`
	LastSuccess  time.Time `json:"last_success_at,omitzero"`
	LastProven   time.Time `json:"last_proven_at,omitzero"`
	UsualSeconds float64   `json:"usual_seconds,omitempty"`
	NextAt       time.Time `json:"next_at,omitzero"`
	// RetryAt is when the last run, which has failed, is tried again.
	RetryAt time.Time `json:"retry_at,omitzero"`
	// Acknowledged means that the owner has dismissed all that is wrong with it.
	Acknowledged bool `json:"acknowledged,omitempty"`
	// BadVerdicts has each verdict since the last good run.
	BadVerdicts []Verdict `json:"troubles,omitempty"`
}

// IsSubject reports whether an incident with this subject may be the job's.
func (j JobStatus) IsSubject(subject string) bool {
	return subject == j.Name || j.Source == SourceGateway && subject == GatewayJobLabel(j.Name)
}

// Excused reports whether the job's last verdict asks nothing of the owner, whatever it is.
func (j JobStatus) Excused() bool {
	return j.Parked || j.Acknowledged || !j.RetryAt.IsZero() && len(j.BadVerdicts) == 0
}
