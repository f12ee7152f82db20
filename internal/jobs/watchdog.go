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
	// sleepGap between two looks means that the machine was asleep.
	sleepGap = 2 * time.Minute
	// busyGap is how long a crowd of runs may keep the store to itself before that is a fault.
	busyGap = 2 * time.Minute
	// rereadGap bounds how long a change to the store that nobody announced goes unseen.
	rereadGap = 5 * time.Minute
)

// Watchdog compares the records of clawsup's jobs with the config and the world,
// and keeps one incident for each job and fault. It is not safe for concurrent use.
type Watchdog struct {
	home    config.Home
	store   *store.Store
	journal *Journal

	summaries summaries
	told      map[string]string // for each job, a run that owes no message any more

	// What the last Check read and concluded. read is zero if it failed.
	read    time.Time
	jobs    []*jobFacts
	running []record.Run
	raised  map[incident.Key]bool

	looked, awake time.Time
	busySince     time.Time
}

// NewWatchdog returns a watchdog over the jobs in s.
func NewWatchdog(home config.Home, s *store.Store, journal *Journal) *Watchdog {
	return &Watchdog{home: home, store: s, journal: journal, told: map[string]string{}, raised: map[incident.Key]bool{}}
}

// Check raises and resolves incidents through sync. While nothing changes it writes nothing.
// It raises what it can even when the store fails, but resolves nothing unless it could read all.
func (w *Watchdog) Check(ctx context.Context, cfg *config.Config, now time.Time, sync func(incident.Snapshot) error) error {
	now, w.read = w.wake(now), time.Time{}
	unwritten := Settle(ctx, w.store, w.journal)
	unread := w.reread(ctx, cfg, now)
	faults := w.examine(now)
	// A run that began after the reading may be at work on its files.
	if slices.ContainsFunc(faults, func(f incident.Fault) bool { return !w.raised[f.Key()] }) {
		unread = w.reread(ctx, cfg, now)
		faults = w.examine(now)
	}
	// An incident that another process has raised since the reading is newer than these faults.
	// A job whose entry is bad has not been removed.
	keep := func(key incident.Key) bool { return unread != nil || !w.raised[key] || cfg.Doubts(key.Subject) }
	if err := sync(incident.Snapshot{Owner: owner, Faults: faults, Keep: keep}); err != nil {
		return err
	}
	if unread != nil {
		maps.Copy(w.raised, keysOf(faults))
		return unread
	}
	w.raised = keysOf(faults)
	if unwritten == nil {
		w.read = now
	}
	return w.lasting(unwritten, now)
}

// lasting returns an error of writing, unless the store is only busy and has not been for long. The journal bridges that.
func (w *Watchdog) lasting(err error, now time.Time) error {
	if !store.Busy(err) {
		w.busySince = time.Time{}
		return err
	}
	w.busySince = cmp.Or(w.busySince, now)
	if now.Sub(w.busySince) < busyGap {
		return nil
	}
	return err
}

// NeedsCheck reports whether a Check is called for, though the store and the config
// are as they were at the last one. It looks at processes, files and the clock, and not at the store.
func (w *Watchdog) NeedsCheck(now time.Time) bool {
	now = w.wake(now)
	return now.Sub(w.read).Abs() > rereadGap || slices.ContainsFunc(w.running, abandoned) || len(w.journal.entries()) > 0 ||
		!maps.Equal(keysOf(w.examine(now)), w.raised)
}

// wake notes whether the machine has slept, and returns now without the monotonic clock, which stands still then.
func (w *Watchdog) wake(now time.Time) time.Time {
	if now = now.Round(0); !w.looked.IsZero() && now.Sub(w.looked) > sleepGap {
		w.awake = now
	}
	w.looked = now
	return now
}

func (w *Watchdog) reread(ctx context.Context, cfg *config.Config, now time.Time) error {
	incidents, incidentsErr := w.store.UnsettledIncidents(ctx)
	for _, i := range incidents {
		if i.OwnedBy(owner) && i.Present() {
			w.raised[incident.Key{Code: i.Code, Subject: i.Subject}] = true
		}
	}
	// The running are read before the finished, so that a run which ends in between is in one or both.
	running, ended, runningErr := unsettled(ctx, w.store, w.journal)
	jobs, err := w.gather(ctx, cfg, ended, now)
	w.running, w.jobs = running, jobs
	return errors.Join(incidentsErr, runningErr, err)
}

// examine holds the records against the files and the locks.
func (w *Watchdog) examine(now time.Time) (faults []incident.Fault) {
	running := map[string]time.Time{}
	for _, run := range slices.Backward(w.running) {
		running[run.Job] = run.StartedAt
	}
	outputs := newOutputs(w.jobs, running, now)
	for _, j := range w.jobs {
		j.stray = outputs.stray(j, w.raised[incident.Key{Code: incident.BoundaryFail.Code, Subject: j.name}])
		faults = append(faults, j.faults(now)...)
	}
	faults = append(faults, w.overruns(now)...)
	// Locks that cannot be listed cannot be taken either, which each run reports.
	holders, _ := ancestry.Holders(w.home.Locks())
	for _, h := range holders {
		if f, stuck := lockFault(h, w.awake, now); stuck || w.raised[f.Key()] && h.Since.Before(w.awake) {
			faults = append(faults, f)
		}
	}
	return faults
}

// overruns returns a fault for each job that has a run which has gone on too long.
func (w *Watchdog) overruns(now time.Time) (faults []incident.Fault) {
	for _, run := range w.running {
		f, overran := overrunFault(run, w.summaries.byJob[jobKey{run.Job, run.Source}], w.awake, now)
		told := w.raised[f.Key()] && now.After(f.Report.Since) // before the machine slept
		if run.Source == record.SourceClawsup && (overran || told) && !keysOf(faults)[f.Key()] {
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
