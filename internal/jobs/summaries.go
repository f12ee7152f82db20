package jobs

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// jobKey names a job. One of the gateway's may have the name of one of clawsup's.
type jobKey struct {
	name   string
	source record.Source
}

// summaryCache is a copy of the store's job summaries, each with its usual duration in place of the recent ones.
type summaryCache struct {
	revision int64
	byJob    map[jobKey]record.JobSummary
}

// with returns the summaries as they will be once the store has these runs too.
func (c *summaryCache) with(ended []record.Run, now time.Time) map[jobKey]record.JobSummary {
	if len(ended) == 0 {
		return c.byJob
	}
	byJob := make(map[jobKey]record.JobSummary, len(c.byJob))
	maps.Copy(byJob, c.byJob)
	for _, run := range ended {
		key := jobKey{run.Job, run.Source}
		summary := byJob[key]
		summary.BadRuns = slices.Clone(summary.BadRuns)
		summary.Add(run, now)
		summary.OKDurations = byJob[key].OKDurations
		byJob[key] = summary
	}
	return byJob
}

// refresh reads the summaries that have changed.
func (c *summaryCache) refresh(ctx context.Context, s *store.Store) error {
	changed, revision, err := s.JobSummariesSince(ctx, c.revision)
	if err == nil && revision < c.revision { // some were pruned, or the store was replaced
		*c = summaryCache{}
		changed, revision, err = s.JobSummariesSince(ctx, 0)
	}
	if err != nil {
		return err
	}
	c.revision = revision
	if c.byJob == nil {
		c.byJob = make(map[jobKey]record.JobSummary, len(changed))
	}
	for _, summary := range changed {
		summary.OtherDurations = nil
		if len(summary.OKDurations) > 0 {
			summary.OKDurations = []float64{summary.UsualDuration().Seconds()}
		}
		c.byJob[jobKey{summary.Job, summary.Source}] = summary
	}
	return nil
}
