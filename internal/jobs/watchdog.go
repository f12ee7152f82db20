package jobs

import (
	"context"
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
	// reporter marks the watchdog's incidents, since the gateway's jobs share their codes.
	reporter = "job"
	// sleepGap between two looks means that the machine was asleep.
	sleepGap = 2 * time.Minute
	// rereadGap bounds how long a change to the store that nobody announced goes unseen.
	rereadGap = 5 * time.Minute
)

// Watchdog compares the records of clawsup's jobs with the config and the world,
// and keeps one incident for each job and fault. It is not safe for concurrent use.
type Watchdog struct {
	home  config.Home
	store *store.Store

	summaries summaries
	told      map[string]string // for each job, a run that owes no message any more

	// What the last Look read and concluded. read is zero if it failed.
	read    time.Time
	jobs    []*jobFacts
	running []record.Run
	raised  map[faultKey]bool

	looked, awake time.Time
}

// faultKey names one incident.
type faultKey struct{ code, subject string }

// NewWatchdog returns a watchdog over the jobs in s.
func NewWatchdog(home config.Home, s *store.Store) *Watchdog {
	return &Watchdog{home: home, store: s, told: map[string]string{}}
}

// Look raises and resolves incidents. While nothing changes it writes nothing.
func (w *Watchdog) Look(ctx context.Context, cfg *config.Config, book incident.Book, now time.Time) error {
	now, w.read = w.wake(now), time.Time{}
	if err := w.reread(ctx, cfg); err != nil {
		return err
	}
	faults := w.examine(now)
	// A run that began after the reading may be at work on its files.
	if slices.ContainsFunc(faults, func(f fault) bool { return !w.raised[f.key()] }) {
		if err := w.reread(ctx, cfg); err != nil {
			return err
		}
		faults = w.examine(now)
	}
	for _, f := range faults {
		f.report.State = reporter
		if err := book.Set(ctx, w.store, f.problem, true, f.report, now); err != nil {
			return err
		}
	}
	present := keysOf(faults)
	for key := range w.raised {
		if !present[key] {
			if err := book.Set(ctx, w.store, incident.Problem{Code: key.code}, false, incident.Report{Subject: key.subject}, now); err != nil {
				return err
			}
		}
	}
	w.raised, w.read = present, now
	return nil
}

// Stirred reports whether a Look is called for, though the store and the config
// are as they were at the last one. It looks at processes, files and the clock, and not at the store.
func (w *Watchdog) Stirred(now time.Time) bool {
	now = w.wake(now)
	return now.Sub(w.read).Abs() > rereadGap || slices.ContainsFunc(w.running, abandoned) || !maps.Equal(keysOf(w.examine(now)), w.raised)
}

// wake notes whether the machine has slept, and returns now without the monotonic clock, which stands still then.
func (w *Watchdog) wake(now time.Time) time.Time {
	if now = now.Round(0); !w.looked.IsZero() && now.Sub(w.looked) > sleepGap {
		w.awake = now
	}
	w.looked = now
	return now
}

func (w *Watchdog) reread(ctx context.Context, cfg *config.Config) error {
	unsettled, err := w.store.UnsettledIncidents(ctx)
	if err != nil {
		return err
	}
	w.raised = map[faultKey]bool{}
	for _, i := range unsettled {
		if i.Track.Condition == reporter && i.Present() {
			w.raised[faultKey{i.Code, i.Subject}] = true
		}
	}
	// The running are read before the finished, so that a run which ends in between is in one or both.
	if w.running, err = Settle(ctx, w.store); err == nil {
		w.jobs, err = w.gather(ctx, cfg)
	}
	return err
}

// examine holds the records against the files and the locks.
func (w *Watchdog) examine(now time.Time) (faults []fault) {
	running := map[string]time.Time{}
	for _, run := range slices.Backward(w.running) {
		running[run.Job] = run.StartedAt
	}
	outputs := newOutputs(w.jobs, running, now)
	for _, j := range w.jobs {
		// Files are in flux while their job runs, and after it has failed. Then no new conclusion is drawn from them.
		settled := running[j.name].IsZero() && j.history.LastEnded.Equal(j.history.LastSuccess)
		j.vanished = nil
		if j.history.LastGood.Equal(j.history.LastSuccess) && (settled || w.raised[faultKey{incident.OutputMissing.Code, j.name}]) {
			j.vanished = Vanished(j.history.Evidence)
		}
		j.stray = outputs.stray(j, w.raised[faultKey{incident.BoundaryFail.Code, j.name}])
		faults = append(faults, j.faults(now)...)
	}
	// Locks that cannot be listed cannot be taken either, which each run reports.
	holders, _ := ancestry.Holders(w.home.Locks())
	for _, h := range holders {
		if f, stuck := lockFault(h, w.awake, now); stuck || w.raised[f.key()] && h.Since.Before(w.awake) {
			faults = append(faults, f)
		}
	}
	return faults
}

func keysOf(faults []fault) map[faultKey]bool {
	keys := make(map[faultKey]bool, len(faults))
	for _, f := range faults {
		keys[f.key()] = true
	}
	return keys
}
