package jobs

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// gather reads the records of every job that is configured or has run, by name.
func (w *Watchdog) gather(ctx context.Context, cfg *config.Config) ([]*jobFacts, error) {
	if err := w.summaries.refresh(ctx, w.store); err != nil {
		return nil, err
	}
	byName := map[string]*jobFacts{}
	facts := func(name string) *jobFacts {
		if byName[name] == nil {
			byName[name] = &jobFacts{name: name}
		}
		return byName[name]
	}
	var watches map[string]record.JobWatch
	unearned, err := w.store.UnearnedDeliveries(ctx)
	if err == nil && len(cfg.Jobs) > 0 {
		watches, err = w.store.JobWatches(ctx)
	}
	if err != nil {
		return nil, err
	}
	for i, job := range cfg.Jobs {
		facts(job.Name).job, facts(job.Name).since = &cfg.Jobs[i], watches[job.Name].Since
	}
	for i, run := range unearned {
		if run.Source == record.SourceClawsup {
			facts(run.Job).unearned = &unearned[i]
		}
	}
	for key, summary := range w.summaries.byJob {
		if key.source != record.SourceClawsup {
			continue
		}
		facts(key.name).history = summary
		if facts(key.name).undelivered, err = w.undelivered(ctx, summary); err != nil {
			return nil, err
		}
	}
	all := make([]*jobFacts, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		all = append(all, byName[name])
	}
	return all, nil
}

// undelivered returns the job's last run if its message is still owed. A
// channel that fails is one incident of its own, however many jobs it holds up.
func (w *Watchdog) undelivered(ctx context.Context, summary record.JobSummary) (*record.Run, error) {
	if w.told[summary.Job] == summary.LastID {
		return nil, nil
	}
	run, err := w.store.Run(ctx, summary.LastID)
	if errors.Is(err, store.ErrNotFound) || run.Delivery == record.DeliveryNone || run.Delivery == record.DeliveryDelivered {
		w.told[summary.Job] = summary.LastID
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	copies, err := w.store.Copies(ctx, run.NoteID())
	if err != nil || slices.ContainsFunc(copies, func(m record.Message) bool { return m.Delivery == record.DeliveryFailed }) {
		return nil, err
	}
	if failures, err := w.store.Failures(ctx); err != nil || len(failures) > 0 && len(copies) > 0 {
		return nil, err
	}
	return &run, nil
}
