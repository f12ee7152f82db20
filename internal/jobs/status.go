package jobs

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// StatusReader reads the status of jobs. It caches what it has read, since every scrape asks.
type StatusReader struct {
	journal   *Journal
	mu        sync.Mutex // guards summaries
	summaries summaryCache
}

// NewStatusReader returns a reader that also knows of the runs in the journal.
func NewStatusReader(journal *Journal) *StatusReader { return &StatusReader{journal: journal} }

// Status lists, by name, the configured jobs and the others that have run lately, the gateway's too. It changes nothing.
func (r *StatusReader) Status(ctx context.Context, s *store.Store, cfg *config.Config, now time.Time) ([]record.JobStatus, error) {
	running, ended, err := pendingRuns(ctx, s, r.journal)
	if err != nil {
		return []record.JobStatus{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	err = r.summaries.refresh(ctx, s)
	return statusLines(cfg, r.summaries.with(ended, now), running, now), err
}

func statusLines(cfg *config.Config, summaries map[jobKey]record.JobSummary, running []record.Run, now time.Time) []record.JobStatus {
	configured := cfg.Jobs
	lines, index := make([]record.JobStatus, 0, len(configured)), make(map[jobKey]int, len(configured))
	line := func(name string, source record.Source) *record.JobStatus {
		if _, listed := index[jobKey{name, source}]; !listed {
			index[jobKey{name, source}], lines = len(lines), append(lines, record.JobStatus{Name: name, Source: source})
		}
		return &lines[index[jobKey{name, source}]]
	}
	for _, job := range configured {
		l := line(job.Name, record.SourceClawsup)
		l.Schedule, l.External, l.Parked, l.NextAt = job.Schedule, job.External, job.Parked, nextSlot(job, now)
	}
	for _, s := range summaries {
		i, isConfigured := index[jobKey{s.Job, s.Source}]
		if !isConfigured && (now.Sub(s.Last.EndedAt()) > forgetAfter || Retired(s, cfg)) || s.Forgotten {
			continue
		}
		l := line(s.Job, s.Source)
		describeRuns(l, s)
		if l.External && configured[i].Slots().Interval() > 0 && nextSlot(configured[i], s.LastStarted).After(now) {
			l.NextAt = nextSlot(configured[i], s.LastStarted)
		}
	}
	for _, run := range running {
		line(run.Job, run.Source).Running = true
	}
	slices.SortFunc(lines, func(a, b record.JobStatus) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Source, b.Source))
	})
	return lines
}

// describeRuns adds to a job's line how its runs have gone.
func describeRuns(l *record.JobStatus, s record.JobSummary) {
	l.Verdict, l.Cause, l.Detail = s.Last.Verdict, s.Last.Cause, s.Last.Detail
	l.Unverified, l.Warning = s.Last.Unverified, s.Last.Warning
	if s.Retrying != nil {
		l.RetryAt = s.Retrying.RetryAt
	}
	l.LastRunAt, l.LastSuccess, l.UsualSeconds = s.Last.StartedAt, s.LastSuccess, s.UsualDuration().Seconds()
	l.LastProven = s.ProvenAt()
	l.Acknowledged = s.Cleared() && !l.Parked && !l.Verdict.Good()
	for _, run := range s.BadRuns {
		if !l.Parked && !slices.Contains(l.BadVerdicts, run.Verdict) {
			l.BadVerdicts = append(l.BadVerdicts, run.Verdict)
		}
	}
}
