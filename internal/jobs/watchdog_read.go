package jobs

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// readJobs reads the records of every job that is configured or has run, by name. ended are the runs that the
// store may lack. After an error it returns what it has of those alone, since their failures must be told even so.
func (w *Watchdog) readJobs(ctx context.Context, cfg *config.Config, ended []record.Run, now time.Time) ([]*jobFacts, error) {
	err := w.summaries.refresh(ctx, w.store)
	histories := w.summaries.with(ended, now)
	if err == nil {
		var all []*jobFacts
		if all, err = w.readAllJobs(ctx, cfg, histories); err == nil {
			return all, nil
		}
	}
	var known []*jobFacts
	for key, history := range histories {
		if slices.ContainsFunc(ended, func(run record.Run) bool { return key == jobKey{run.Job, run.Source} }) {
			facts := &jobFacts{name: key.name, history: history}
			if job, configured := cfg.Job(key.name); configured {
				facts.job = &job
			}
			known = append(known, facts)
		}
	}
	return known, err
}

func (w *Watchdog) readAllJobs(ctx context.Context, cfg *config.Config, histories map[jobKey]record.JobSummary) ([]*jobFacts, error) {
	byName := map[string]*jobFacts{}
	facts := func(name string) *jobFacts {
		if byName[name] == nil {
			byName[name] = &jobFacts{name: name}
		}
		return byName[name]
	}
	var watches map[string]record.JobWatch
	withoutWork, err := w.store.DeliveredWithoutWork(ctx)
	if err == nil && len(cfg.Jobs) > 0 {
		watches, err = w.store.JobWatches(ctx)
	}
	if err != nil {
		return nil, err
	}
	for i, job := range cfg.Jobs {
		facts(job.Name).job, facts(job.Name).since = &cfg.Jobs[i], watches[job.Name].Since
		facts(job.Name).rescheduled = watches[job.Name].Schedule != scheduleKey(job)
	}
	for i, run := range withoutWork {
		if run.Source == record.SourceClawsup {
			facts(run.Job).falselyDelivered = &withoutWork[i]
		}
	}
	for key, summary := range histories {
		if key.source != record.SourceClawsup {
			continue
		}
		facts(key.name).history, facts(key.name).retired = summary, Retired(summary, cfg)
		if facts(key.name).undelivered, err = w.undelivered(ctx, summary); err != nil {
			return nil, err
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *jobFacts) int { return cmp.Compare(a.name, b.name) }), nil
}

// undelivered returns the job's last run if its message has not been delivered. A
// channel that fails is one incident of its own, however many jobs it holds up.
func (w *Watchdog) undelivered(ctx context.Context, summary record.JobSummary) (*record.Run, error) {
	if w.deliveredRun[summary.Job] == summary.LastID {
		return nil, nil
	}
	run, err := w.store.Run(ctx, summary.LastID)
	if errors.Is(err, store.ErrNotFound) || run.Verdict == record.VerdictRunning {
		return nil, nil // it has been pruned, or its end is still in the journal
	}
	if run.Delivery == record.DeliveryNone || run.Delivery == record.DeliveryDelivered {
		w.deliveredRun[summary.Job] = summary.LastID
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	copies, err := w.store.MessagesOfNote(ctx, run.NoteID())
	if err != nil || slices.ContainsFunc(copies, func(m record.Message) bool { return m.Delivery == record.DeliveryFailed }) {
		return nil, err
	}
	if failures, err := w.store.Failures(ctx); err != nil || len(failures) > 0 && len(copies) > 0 {
		return nil, err
	}
	return &run, nil
}
