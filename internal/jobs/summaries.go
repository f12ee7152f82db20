package jobs

import (
	"context"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// jobKey names a job. One of the gateway's may have the name of one of clawsup's.
type jobKey struct {
	name   string
	source record.Source
}

// summaries is a copy of the store's job summaries, each with its usual duration in place of the recent ones.
type summaries struct {
	revision int64
	byJob    map[jobKey]record.JobSummary
}

// refresh reads those that have changed.
func (c *summaries) refresh(ctx context.Context, s *store.Store) error {
	changed, revision, err := s.JobSummariesSince(ctx, c.revision)
	if err == nil && revision < c.revision { // some were pruned, or the store was replaced
		*c = summaries{}
		changed, revision, err = s.JobSummariesSince(ctx, 0)
	}
	if err != nil {
		return err
	}
	if c.revision = revision; c.byJob == nil {
		c.byJob = make(map[jobKey]record.JobSummary, len(changed))
	}
	for _, summary := range changed {
		if summary.Attempts = nil; len(summary.Successes) > 0 {
			summary.Successes = []float64{summary.Usual().Seconds()}
		}
		c.byJob[jobKey{summary.Job, summary.Source}] = summary
	}
	return nil
}
