package jobs

import (
	"cmp"
	"context"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// Order is all that one run needs from the config. The daemon sends it to a
// wrapper as JSON, on a pipe, since it holds secrets.
type Order struct {
	Job config.Job // with its Dir set
	// Slot is set by the daemon alone.
	Slot time.Time
	// Rivals are the required jobs that an optional one must not overrun.
	Rivals []config.Job
	// Addresses has a message without its note for each place that an announcement goes to.
	Addresses []record.Message
	Secrets   []string
}

// NewOrder returns the order for a run of job under cfg.
func NewOrder(cfg *config.Config, job config.Job) Order {
	o := Order{Job: atHome(job)}
	if job.Announce {
		o.Addresses = notify.NewRoutes(cfg).Owner(record.Note{})
	}
	for _, s := range cfg.Secrets {
		o.Secrets = append(o.Secrets, s.Reveal())
	}
	for _, other := range cfg.Jobs {
		if job.Optional && !other.Optional && !other.Slots().IsZero() && other.LockName() == job.LockName() {
			o.Rivals = append(o.Rivals, other)
		}
	}
	return o
}

// atHome gives a job with no folder of its own the user's home, as cron does.
func atHome(job config.Job) config.Job {
	if job.Dir == "" {
		home, _ := config.ExpandHome("~")
		job.Dir = cmp.Or(home, "/")
	}
	return job
}

// finish records a finished run together with the message that it owes, and
// returns its delivery. Doing so twice changes nothing.
func (o Order) finish(ctx context.Context, s *store.Store, run record.Run) (record.Delivery, error) {
	var messages []record.Message
	run.Delivery = record.DeliveryNone
	if o.Job.Announce && run.Verdict.Started() {
		run.Delivery = record.DeliveryFailed // unless there is somebody to tell
		for _, m := range o.Addresses {
			m.Note, run.Delivery = announcement(run), record.DeliveryPending
			messages = append(messages, m)
		}
	}
	err := s.Update(ctx, func(tx *store.Tx) error {
		if finished, err := tx.FinishRun(run); !finished {
			return err
		}
		return tx.Enqueue(messages...)
	})
	if err != nil && run.Delivery == record.DeliveryPending {
		return record.DeliveryFailed, err
	}
	return run.Delivery, err
}
