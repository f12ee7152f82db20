package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/jobs"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/internal/store"
)

// Runs lists runs as they stand, even those that the store cannot take now.
func (c Client) Runs(ctx context.Context, filter store.RunFilter) ([]record.Run, error) {
	return withStore(ctx, c, func(st *store.Store) ([]record.Run, error) {
		journal := jobs.NewJournal(c.Home)
		if err := jobs.Reconcile(ctx, st, journal); err != nil && !store.Busy(err) {
			c.Warnf("some of these runs are not in the store yet: %v", err)
		}
		return jobs.Runs(ctx, st, journal, filter)
	})
}

// Log passes the masked output of a run of job to show, piece by piece. With no id it is the latest run's.
// With follow it goes on until the run ends.
func (c Client) Log(ctx context.Context, job, id string, follow bool, show func(text string)) (record.Run, error) {
	return withStore(ctx, c, func(st *store.Store) (record.Run, error) {
		run, err := findRun(ctx, st, job, id)
		if err != nil {
			return run, err
		}
		stream := secret.Stream{Known: c.Secrets(ctx)}
		if err := jobs.ReadLog(ctx, st, run, follow, func(text []byte) { show(stream.Next(string(text))) }); err != nil {
			return run, err
		}
		show(stream.Flush())
		return run, nil
	})
}

func findRun(ctx context.Context, st *store.Store, job, id string) (record.Run, error) {
	if id == "" {
		run, err := st.LastStartedRun(ctx, job)
		if errors.Is(err, store.ErrNotFound) {
			err = fmt.Errorf("clawsup has started no run of job %q; see `clawsup runs`", job)
		}
		return run, err
	}
	run, err := st.Run(ctx, id)
	if errors.Is(err, store.ErrNotFound) || err == nil && run.Job != job {
		err = fmt.Errorf("job %q has no run %q; see `clawsup runs --json`", job, id)
	}
	return run, err
}

// AfterRun has the incidents of a finished run raised or resolved, and its messages sent.
// With no daemon to do that, it does so itself, for a few seconds at most.
func (c Client) AfterRun(ctx context.Context, cfg *config.Config, st *store.Store, run record.Run) error {
	if c.NotifyDaemon(ctx) {
		return nil
	}
	l, now := c.newLocal(cfg, st), time.Now()
	unsettled, err := st.UnsettledIncidents(ctx)
	if err == nil && (!run.Verdict.Good() || len(unsettled) > 0 || run.Delivery == record.DeliveryFailed) {
		sync := func(s incident.Snapshot) error { return l.Tracker().Sync(ctx, st, s, now) }
		err = jobs.NewWatchdog(c.Home, st, l.Journal).Check(ctx, cfg, now, sync)
	}
	if err != nil {
		return err
	}
	if err := l.Tracker().ReportUnreadableRows(ctx, st, time.Now()); err != nil {
		return err
	}
	if outbox, err := st.Outbox(ctx, time.Now()); err != nil || outbox.Pending == 0 {
		return err
	}
	if err := c.deliver(ctx, l); err != nil {
		return err
	}
	// Nothing will retry for a while, so an announcement that waits must not do so in silence.
	copies, err := st.MessagesOfNote(ctx, run.NoteID())
	for _, m := range copies {
		if m.Delivery == record.DeliveryPending {
			err = errors.Join(err, fmt.Errorf("%s has not taken it (%s); the next run tries again, as does `clawsup notify retry`",
				m.Place(), cmp.Or(strings.TrimSpace(m.Attempt.Answer), "it waits its turn")))
		}
	}
	return err
}
