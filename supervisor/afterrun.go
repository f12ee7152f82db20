package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/jobs"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// AfterRun has the conclusions drawn from a finished run, and the messages sent.
// With no daemon to do that, it does so itself, for a few seconds at most.
func AfterRun(ctx context.Context, options Options, cfg *config.Config, st *store.Store, run record.Run) error {
	if control.Poke(ctx, options.Home.Socket()) {
		return nil
	}
	unsettled, err := st.UnsettledIncidents(ctx)
	if err == nil && (!run.Verdict.Good() || len(unsettled) > 0 || run.Delivery == record.DeliveryFailed) {
		err = lookAtJobs(ctx, options.Home, cfg, st)
	}
	if err != nil {
		return err
	}
	if err := Tracker(options.Home, cfg).TellUnreadable(ctx, st, time.Now()); err != nil {
		return err
	}
	if outbox, err := st.Outbox(ctx, time.Now()); err != nil || outbox.Pending == 0 {
		return err
	}
	sending, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if err := Deliver(sending, options, cfg, st); err != nil {
		return err
	}
	// Nothing will retry for a while, so an announcement that waits must not do so in silence.
	copies, err := st.Copies(ctx, run.NoteID())
	for _, m := range copies {
		if m.Delivery == record.DeliveryPending {
			err = errors.Join(err, fmt.Errorf("%s has not taken it (%s); the next run tries again, as does `clawsup notify retry`",
				m.Place(), cmp.Or(strings.TrimSpace(m.Attempt.Answer), "it waits its turn")))
		}
	}
	return err
}

func lookAtJobs(ctx context.Context, home config.Home, cfg *config.Config, st *store.Store) error {
	now := time.Now()
	return jobs.NewWatchdog(home, st, jobs.NewJournal(home)).Look(ctx, cfg, Tracker(home, cfg).Setter(ctx, st, now), now)
}
