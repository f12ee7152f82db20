package jobs

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

const (
	// owner marks the watchdog's incidents, since the gateway's jobs share their codes and may share their names.
	owner = "job"
	// sleepGap between two checks means that the machine was asleep.
	sleepGap = 2 * time.Minute
	// busyLimit is how long other processes may keep the store busy before that is a fault.
	busyLimit = 2 * time.Minute
	// reloadInterval bounds how long a change to the store that nobody announced goes unseen.
	reloadInterval = 5 * time.Minute
)

// Watchdog compares the records of clawsup's jobs with the config and the world,
// and keeps one incident for each job and fault. It is not safe for concurrent use.
type Watchdog struct {
	home    config.Home
	store   *store.Store
	journal *Journal

	summaries    summaryCache
	deliveredRun map[string]string // for each job, the latest run that is known to have no undelivered message

	// What the last Check read and concluded. lastRead is zero if it failed.
	lastRead time.Time
	jobs     []*jobFacts
	running  []record.Run
	raised   map[incident.Key]bool

	lastCheck, awakeSince time.Time
	busySince             time.Time
}

// NewWatchdog returns a watchdog over the jobs in s.
func NewWatchdog(home config.Home, s *store.Store, journal *Journal) *Watchdog {
	return &Watchdog{home: home, store: s, journal: journal, deliveredRun: map[string]string{}, raised: map[incident.Key]bool{}}
}

// Check raises and resolves incidents through sync. While nothing changes it writes nothing.
// It raises what it can even when the store fails, but resolves nothing unless it could read all.
func (w *Watchdog) Check(ctx context.Context, cfg *config.Config, now time.Time, sync func(incident.Snapshot) error) error {
	now, w.lastRead = w.detectSleep(now), time.Time{}
	writeErr := Reconcile(ctx, w.store, w.journal)
	readErr := w.reload(ctx, cfg, now)
	changed, err := w.settle(ctx, now)
	if writeErr = cmp.Or(writeErr, err); changed {
		readErr = w.reload(ctx, cfg, now)
	}
	faults := w.findFaults(now)
	// A run that began after the reading may be at work on its files.
	if slices.ContainsFunc(faults, func(f incident.Fault) bool { return !w.raised[f.Key()] }) {
		readErr = w.reload(ctx, cfg, now)
		faults = w.findFaults(now)
	}
	// An incident that another process has raised since the reading is newer than these faults.
	// A job whose entry is bad has not been removed.
	keep := func(key incident.Key) bool { return readErr != nil || !w.raised[key] || cfg.HasInvalidJob(key.Subject) }
	retired := func(key incident.Key) bool {
		return slices.ContainsFunc(w.jobs, func(j *jobFacts) bool { return j.name == key.Subject && j.unwatched(now) })
	}
	if err := sync(incident.Snapshot{Owner: owner, Faults: faults, Keep: keep, Retired: retired}); err != nil {
		return err
	}
	if readErr != nil {
		maps.Copy(w.raised, keysOf(faults))
		return readErr
	}
	w.raised = keysOf(faults)
	if writeErr == nil {
		w.lastRead = now
	}
	return w.ignoreBriefBusy(writeErr, now)
}

// ignoreBriefBusy returns err, unless it only says that the store has been busy for a short time. Meanwhile the journal keeps the runs.
func (w *Watchdog) ignoreBriefBusy(err error, now time.Time) error {
	if !store.Busy(err) {
		w.busySince = time.Time{}
		return err
	}
	w.busySince = cmp.Or(w.busySince, now)
	if now.Sub(w.busySince) < busyLimit {
		return nil
	}
	return err
}

// NeedsCheck reports whether a Check is called for, though the store and the config
// are as they were at the last one. It looks at processes, files and the clock, and not at the store.
func (w *Watchdog) NeedsCheck(now time.Time) bool {
	now = w.detectSleep(now)
	return now.Sub(w.lastRead).Abs() > reloadInterval || slices.ContainsFunc(w.running, abandoned) || len(w.journal.entries()) > 0 ||
		slices.ContainsFunc(w.jobs, (*jobFacts).retryAbandoned) || !maps.Equal(keysOf(w.findFaults(now)), w.raised)
}

// detectSleep notes whether the machine has slept, and returns now without the monotonic clock, which stands still then.
func (w *Watchdog) detectSleep(now time.Time) time.Time {
	now = now.Round(0)
	if !w.lastCheck.IsZero() && now.Sub(w.lastCheck) > sleepGap {
		w.awakeSince = now
	}
	w.lastCheck = now
	return now
}

func (w *Watchdog) reload(ctx context.Context, cfg *config.Config, now time.Time) error {
	incidents, incidentsErr := w.store.UnsettledIncidents(ctx)
	for _, i := range incidents {
		if i.OwnedBy(owner) && i.Present() {
			w.raised[incident.Key{Code: i.Code, Subject: i.Subject}] = true
		}
	}
	// The running are read before the finished, so that a run which ends in between is in one or both.
	running, ended, runningErr := pendingRuns(ctx, w.store, w.journal)
	jobs, err := w.readJobs(ctx, cfg, ended, now)
	w.running, w.jobs = running, jobs
	return errors.Join(incidentsErr, runningErr, err)
}

// findFaults compares the records with the files, the clock and the locks.
func (w *Watchdog) findFaults(now time.Time) (faults []incident.Fault) {
	running := map[string]time.Time{}
	for _, run := range slices.Backward(w.running) {
		running[run.Job] = run.StartedAt
	}
	outputs := newOutputIndex(w.jobs, running, now)
	for _, j := range w.jobs {
		j.unexplainedFile = outputs.unexplainedFile(j, w.raised[incident.Key{Code: incident.BoundaryFail.Code, Subject: j.name}])
		faults = append(faults, j.faults(now)...)
	}
	for _, run := range w.running {
		f, overran := overrunFault(run, w.summaries.byJob[jobKey{run.Job, run.Source}], w.awakeSince, now)
		alreadyRaised := w.raised[f.Key()] && now.After(f.Report.Since) // before the machine slept
		if run.Source == record.SourceClawsup && (overran || alreadyRaised) {
			faults = append(faults, f)
		}
	}
	// Locks that cannot be listed cannot be taken either, which each run reports.
	holders, _ := ancestry.Holders(w.home.LocksDir())
	for _, h := range holders {
		if f, stuck := lockFault(h, w.awakeSince, now); stuck || w.raised[f.Key()] && h.Since.Before(w.awakeSince) {
			faults = append(faults, f)
		}
	}
	return faults
}

func keysOf(faults []incident.Fault) map[incident.Key]bool {
	keys := make(map[incident.Key]bool, len(faults))
	for _, f := range faults {
		keys[f.Key()] = true
	}
	return keys
}
