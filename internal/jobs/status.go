package jobs

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// Status lists, by name, the configured jobs and the others that have run lately, the gateway's too. It changes nothing.
func Status(ctx context.Context, s *store.Store, cfg *config.Config, now time.Time) ([]record.JobStatus, error) {
	running, err := s.RunningRuns(ctx)
	if err != nil {
		return []record.JobStatus{}, err
	}
	summaries, err := s.JobSummaries(ctx)
	return status(cfg.Jobs, summaries, running, now), err
}

func status(configured []config.Job, summaries []record.JobSummary, running []record.Run, now time.Time) []record.JobStatus {
	type key struct {
		name   string
		source record.Source
	}
	lines, index := []record.JobStatus{}, map[key]int{}
	line := func(name string, source record.Source) *record.JobStatus {
		if _, listed := index[key{name, source}]; !listed {
			index[key{name, source}], lines = len(lines), append(lines, record.JobStatus{Name: name, Source: source})
		}
		return &lines[index[key{name, source}]]
	}
	for _, job := range configured {
		l := line(job.Name, record.SourceClawsup)
		l.Schedule, l.External, l.NextAt = job.Schedule, job.External, nextSlot(job, now)
	}
	for _, s := range summaries {
		i, isConfigured := index[key{s.Job, s.Source}]
		if !isConfigured && now.Sub(s.Last.EndedAt()) > forgetAfter {
			continue
		}
		l := line(s.Job, s.Source)
		l.Verdict, l.Cause, l.Unverified, l.Warning = s.Last.Verdict, s.Last.Cause, s.Last.Unverified, s.Last.Warning
		l.LastRunAt, l.LastSuccess, l.UsualSeconds = s.Last.StartedAt, s.LastSuccess, s.Usual().Seconds()
		if l.External && configured[i].Slots().Interval() > 0 && nextSlot(configured[i], s.LastStarted).After(now) {
			l.NextAt = nextSlot(configured[i], s.LastStarted)
		}
	}
	for _, run := range running {
		if l := line(run.Job, run.Source); !abandoned(run) {
			l.Running = true
		} else if run.StartedAt.After(l.LastRunAt) {
			l.Verdict, l.Cause, l.Unverified, l.Warning, l.LastRunAt = record.VerdictInterrupted, record.CauseCrash, false, "", run.StartedAt
		}
	}
	slices.SortFunc(lines, func(a, b record.JobStatus) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Source, b.Source))
	})
	return lines
}
