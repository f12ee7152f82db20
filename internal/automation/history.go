package automation

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

const (
	// oldRuns is how much of the history from before the first look is taken in.
	oldRuns = 500
	// oldestRun is inside the store's own age limit, so that a pruned run is never taken for a new one.
	oldestRun = 60 * 24 * time.Hour
)

// recordRuns judges and records each run that the store lacks, oldest first.
// So whenever it is stopped, a recorded run has no unrecorded one before it.
func (l *look) recordRuns(ctx context.Context) error {
	first := l.watch.Since.IsZero()
	rows, err := l.unrecorded(ctx, first)
	if err != nil {
		return err
	}
	latest := map[string]string{}
	for _, row := range rows {
		latest[row.JobID] = row.ID()
	}
	if first {
		old := 0
		for old < len(rows) && rows[old].EndedAt.Before(l.started) {
			old++
		}
		if err := l.takeIn(ctx, rows[:old], latest); err != nil {
			return err
		}
		rows = rows[old:]
	}
	for _, row := range rows {
		if err := l.record(ctx, row, latest[row.JobID] == row.ID()); err != nil {
			return err
		}
	}
	return nil
}

// unrecorded returns the rows that the store lacks, oldest first.
func (l *look) unrecorded(ctx context.Context, first bool) ([]openclaw.CronRun, error) {
	found := map[string]openclaw.CronRun{}
	if err := l.page(ctx, "", first, found); err != nil {
		return nil, err
	}
	// A run that a crash cut off gets its row late, and perhaps deep in the history.
	for id, job := range l.jobs {
		runID := openclaw.CronRunID(id, job.LastRunAt)
		if _, fetched := found[runID]; first || fetched || job.LastRunAt.Before(l.watch.Since) {
			continue
		}
		if _, err := l.store.Run(ctx, runID); errors.Is(err, store.ErrNotFound) && l.now.Sub(job.LastRunAt) < patience {
			if err := l.page(ctx, id, false, found); err != nil && !errors.Is(err, openclaw.ErrRefused) { // it has just been removed
				return nil, err
			}
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b openclaw.CronRun) int {
		return cmp.Or(a.EndedAt.Compare(b.EndedAt), cmp.Compare(a.ID(), b.ID()))
	}), nil
}

// page reads back through the history until a whole page has nothing new.
func (l *look) page(ctx context.Context, job string, first bool, found map[string]openclaw.CronRun) error {
	for offset, news := 0, true; news; {
		rows, more, err := l.gateway.CronRuns(ctx, job, offset)
		if err != nil {
			return err
		}
		news = false
		for _, row := range rows {
			if row.ID() == "" {
				l.odd(row.Odd)
				continue
			}
			if _, fetched := found[row.ID()]; fetched || row.EndedAt.Before(l.watch.Floor) || l.now.Sub(row.EndedAt) > oldestRun {
				continue
			}
			if _, err := l.store.Run(ctx, row.ID()); err == nil {
				continue
			} else if !errors.Is(err, store.ErrNotFound) {
				return err
			}
			found[row.ID()], news = row, more
			if first && len(found) >= oldRuns && row.EndedAt.Before(l.started) {
				l.watch.Floor = row.EndedAt
			}
		}
		offset += len(rows)
	}
	return nil
}

// takeIn records the history from before the watch, in one transaction with
// the watch's start. It teaches what is usual, and raises and sends nothing.
func (l *look) takeIn(ctx context.Context, rows []openclaw.CronRun, latest map[string]string) error {
	var runs []record.Run
	for _, row := range rows {
		a := l.automation(row.JobID, cmp.Or(l.jobs[row.JobID].Name, row.JobName))
		f := facts{row: row, job: l.jobs[row.JobID], name: a.Name}
		if latest[row.JobID] == row.ID() {
			var err error
			if f, err = l.gather(ctx, a, row, false); err != nil {
				return err
			}
		}
		run := l.judge(f)
		if run.Delivery == record.DeliveryPending {
			run.Delivery = record.DeliveryFailed
		}
		learn(a, f, run)
		a.Troubles, a.Recent, a.Odd = nil, nil, ""
		runs = append(runs, run)
	}
	l.watch.Since = l.started.Round(0)
	return l.store.Update(ctx, func(tx *store.Tx) error {
		_, err := tx.AddRuns(runs)
		return errors.Join(err, l.save(tx))
	})
}

// record saves a run with all that it owes: its reply, its incidents, and what is learned from it.
func (l *look) record(ctx context.Context, row openclaw.CronRun, latest bool) error {
	a := l.automation(row.JobID, cmp.Or(l.jobs[row.JobID].Name, row.JobName))
	f, err := l.gather(ctx, a, row, latest)
	if err != nil {
		return err
	}
	if err := l.findNamesake(ctx, a); err != nil {
		return err
	}
	run := l.judge(f)
	if !row.EndedAt.Before(a.LastEnded) { // a late row must not undo what newer runs have shown
		learn(a, f, run)
	}
	messages := owe(a, f, run)
	return l.store.Update(ctx, func(tx *store.Tx) error {
		_, err := tx.AddRun(run)
		err = errors.Join(err, tx.Enqueue(messages...), l.save(tx))
		// These two are news even when they are over by the end of this look.
		for _, f := range faultsOf(a, l.cfg) {
			if f.Problem.Code == incident.NotificationMissing.Code || f.Problem.Code == incident.ModelFallback.Code {
				f.Report.Owner = owner
				err = errors.Join(err, l.book.Raise(tx, f.Problem, f.Report, l.now))
			}
		}
		return err
	})
}

// findNamesake leaves a job that has incidents alone, since they would seem to end if their subject changed.
func (l *look) findNamesake(ctx context.Context, a *record.Automation) error {
	if len(a.Troubles) > 0 || len(a.Owed) > 0 {
		return nil
	}
	theirs, err := l.store.JobSummary(ctx, record.SourceClawsup, a.Name)
	a.Namesake = theirs.Runs > 0
	return err
}

// judge gives the run as it is stored. Secrets go before the text is cut, which could leave half of one.
func (l *look) judge(f facts) record.Run {
	f.row.Text = l.gateway.Mask(f.row.Text)
	for n, e := range f.evidence {
		f.evidence[n].Detail = l.gateway.Mask(e.Detail)
	}
	return judge(f)
}

// gather collects all that is known of a run. latest says that the job has not run since.
func (l *look) gather(ctx context.Context, a *record.Automation, row openclaw.CronRun, latest bool) (f facts, err error) {
	job := l.jobs[row.JobID]
	f = facts{row: row, job: job, name: a.Name, want: l.cfg.Automation(a.ID, a.Name)}
	if f.trace, err = l.gateway.Trace(ctx, row); err != nil {
		return f, err
	}
	if row.Outcome == openclaw.OutcomeOK {
		f.evidence, f.unchecked = inspect(ctx, a, f, latest)
	}
	if latest {
		a.Output, a.Ledger = filesOf(f.want, job).Marks(row.StartedAt)
	}
	answered := openclaw.Model{Provider: row.Provider, ID: row.Model}
	f.remedy = l.gateway.OtherRuntime(l.agentOf(job).ID, answered, f.trace.Runtime)
	// The job may have been edited since it ran, so what it was last set to counts too.
	if f.models = slices.Concat(l.modelsOf(job), a.Models); len(f.models) > 0 && f.trace.Chosen != "" {
		f.models = append(f.models, f.trace.Chosen)
	}
	if l.catalog == nil && row.Model != "" && len(f.models) > 0 && !isFalse(f.fallback()) {
		if l.catalog, err = l.gateway.Models(ctx); l.fatal(err) {
			return f, err
		}
	}
	f.catalog = l.catalog
	return f, nil
}

func isFalse(b *bool) bool { return b != nil && !*b }

// agentOf returns the agent that runs a job. It has only an id when the gateway does not describe it.
func (l *look) agentOf(job openclaw.CronJob) openclaw.Agent {
	for _, agent := range l.agents {
		if agent.ID == job.Agent || job.Agent == "" {
			return agent
		}
	}
	return openclaw.Agent{ID: cmp.Or(job.Agent, "main")}
}

// modelsOf returns the models that a job is set to use, or none if that is unknown.
func (l *look) modelsOf(job openclaw.CronJob) []string {
	switch {
	case job.Model != "":
		return []string{job.Model}
	case job.Turn:
		return l.agentOf(job).JobModels
	}
	return nil
}
