package jobs

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

const (
	// reporter marks the watchdog's incidents, since the gateway's jobs share their codes.
	reporter = "job"
	// sleepGap between two looks means that the machine was asleep.
	sleepGap = 2 * time.Minute
)

// Watchdog compares the records of clawsup's jobs with the config and the world,
// and keeps one incident for each job and fault. It is not safe for concurrent use.
type Watchdog struct {
	home  config.Home
	store *store.Store

	revision  int64
	summaries map[string]record.JobSummary
	told      map[string]string // for each job, a run that owes no message any more
	looked    time.Time
	awake     time.Time
}

// NewWatchdog returns a watchdog over the jobs in s.
func NewWatchdog(home config.Home, s *store.Store) *Watchdog {
	return &Watchdog{home: home, store: s, summaries: map[string]record.JobSummary{}, told: map[string]string{}}
}

// Look raises and resolves incidents. While nothing changes it writes nothing.
func (w *Watchdog) Look(ctx context.Context, cfg *config.Config, book incident.Book, now time.Time) error {
	if now = now.Round(0); !w.looked.IsZero() && now.Sub(w.looked) > sleepGap {
		w.awake = now
	}
	w.looked = now
	unsettled, err := w.store.UnsettledIncidents(ctx)
	if err != nil {
		return err
	}
	type key struct{ code, subject string }
	raised := map[key]record.Incident{}
	for _, i := range unsettled {
		if i.Track.Condition == reporter && i.Present() {
			raised[key{i.Code, i.Subject}] = i
		}
	}
	faults, err := w.find(ctx, cfg, func(p incident.Problem, job string) bool { return raised[key{p.Code, job}].ID != "" }, now)
	if err != nil {
		return err
	}
	for _, f := range faults {
		delete(raised, key{f.problem.Code, f.report.Subject})
		f.report.State = reporter
		if err := book.Set(ctx, w.store, f.problem, true, f.report, now); err != nil {
			return err
		}
	}
	for _, i := range unsettled {
		if raised[key{i.Code, i.Subject}].ID == i.ID {
			if err := book.Set(ctx, w.store, incident.Problem{Code: i.Code}, false, incident.Report{Subject: i.Subject}, now); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *Watchdog) find(ctx context.Context, cfg *config.Config, raised func(incident.Problem, string) bool, now time.Time) ([]fault, error) {
	// The running are read before the finished, so that a run which ends in between is in one or both.
	running, err := Settle(ctx, w.store)
	if err != nil {
		return nil, err
	}
	all, err := w.gather(ctx, cfg)
	if err != nil {
		return nil, err
	}
	outputs := newOutputs(all, running, now)
	for _, j := range all {
		// Files are in flux while their job runs, and after it has failed. Then no new conclusion is drawn from them.
		settled := !running[j.name] && j.history.LastEnded.Equal(j.history.LastSuccess)
		if j.history.LastGood.Equal(j.history.LastSuccess) && (settled || raised(incident.OutputMissing, j.name)) {
			j.vanished = Vanished(j.history.Evidence)
		}
		j.stray = outputs.stray(j, raised(incident.BoundaryFail, j.name))
	}
	// A job that began after the first reading may be replacing its file.
	if slices.ContainsFunc(all, func(j *jobFacts) bool { return len(j.vanished) > 0 && !raised(incident.OutputMissing, j.name) }) {
		if running, err = Settle(ctx, w.store); err != nil {
			return nil, err
		}
	}
	var faults []fault
	for _, j := range all {
		if running[j.name] && !raised(incident.OutputMissing, j.name) {
			j.vanished = nil
		}
		faults = append(faults, j.faults(now)...)
	}
	// Locks that cannot be listed cannot be taken either, which each run reports.
	holders, _ := ancestry.Holders(w.home.Locks())
	for _, h := range holders {
		if f, stuck := lockFault(h, w.awake, now); stuck || raised(f.problem, h.Lock) && h.Since.Before(w.awake) {
			faults = append(faults, f)
		}
	}
	return faults, nil
}

// gather reads the records of every job that is configured or has run, by name.
func (w *Watchdog) gather(ctx context.Context, cfg *config.Config) ([]*jobFacts, error) {
	if err := w.refresh(ctx); err != nil {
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
	for name, summary := range w.summaries {
		facts(name).history = summary
		if facts(name).undelivered, err = w.undelivered(ctx, summary); err != nil {
			return nil, err
		}
	}
	all := make([]*jobFacts, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		all = append(all, byName[name])
	}
	return all, nil
}

// refresh reads the summaries that have changed.
func (w *Watchdog) refresh(ctx context.Context) error {
	changed, revision, err := w.store.JobSummariesSince(ctx, w.revision)
	if err == nil && revision < w.revision { // some were pruned, or the store was replaced
		clear(w.summaries)
		changed, revision, err = w.store.JobSummariesSince(ctx, 0)
	}
	if err != nil {
		return err
	}
	w.revision = revision
	for _, summary := range changed {
		if summary.Source == record.SourceClawsup {
			summary.Successes, summary.Attempts = nil, nil // not needed here, and most of its size
			w.summaries[summary.Job] = summary
		}
	}
	return nil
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

// Settle marks as interrupted each run whose wrapper has died, and returns the jobs that are still running.
func Settle(ctx context.Context, s *store.Store) (running map[string]bool, err error) {
	runs, err := s.RunningRuns(ctx)
	running = map[string]bool{}
	for _, run := range runs {
		if run.Source != record.SourceClawsup {
			continue
		}
		if !abandoned(run) {
			running[run.Job] = true
			continue
		}
		run.Verdict, run.Cause, run.Fix, run.Process = record.VerdictInterrupted, record.CauseCrash, fixInterrupted, record.Process{}
		run.Detail = "it was marked running, but its process is gone: it was killed, or the machine went down"
		if log, err := os.Stat(run.Log); err == nil {
			run.DurationSeconds = max(0, log.ModTime().Sub(run.StartedAt).Round(time.Millisecond).Seconds())
		}
		err = errors.Join(err, s.Update(ctx, func(tx *store.Tx) error {
			_, err := tx.FinishRun(run)
			return err
		}))
	}
	return running, err
}

// abandoned reports whether a run that is marked running has surely lost its wrapper.
func abandoned(run record.Run) bool {
	alive, err := ancestry.Alive(run.Process)
	return run.Source == record.SourceClawsup && !alive && err == nil
}
