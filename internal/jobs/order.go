package jobs

import (
	"cmp"
	"crypto/rand"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
)

// Order is all that one run needs from the config. The daemon sends it to a
// wrapper as JSON, on a pipe, since it holds secrets.
type Order struct {
	Job config.Job // with its Dir set
	// Slot is set by the daemon alone.
	Slot time.Time
	// Configured means that the job has an entry in config.toml.
	Configured bool
	// Provisional says that the daemon could not read how far the schedule has been followed,
	// so the run must not move that mark.
	Provisional bool
	// Rivals are the required jobs that an optional one must not overrun.
	Rivals []config.Job
	// Addresses has a message without its note for each place that an announcement goes to.
	Addresses []record.Message
	Secrets   []string
	// EntryInvalid means that the job's entry cannot be read, so that what a run must prove is unknown.
	// Its JSON name must stay: after an update, an old daemon starts the new wrapper.
	EntryInvalid bool `json:"Doubted"`
}

// NewOrder returns the order for a run of job under cfg.
func NewOrder(cfg *config.Config, job config.Job) Order {
	o := Order{Job: withDefaultDir(job), EntryInvalid: cfg.HasInvalidJob(job.Name)}
	_, o.Configured = cfg.Job(job.Name)
	if job.Announce {
		o.Addresses = notify.NewRoutes(cfg).ToRecipients(record.Note{}, job)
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

func (o Order) secrets() []secret.Value {
	var known []secret.Value
	for _, s := range o.Secrets {
		known = append(known, secret.Value(s))
	}
	return known
}

// withDefaultDir gives a job with no folder of its own the user's home, as cron does.
func withDefaultDir(job config.Job) config.Job {
	if job.Dir == "" {
		home, _ := config.ExpandHome("~")
		job.Dir = cmp.Or(home, "/")
	}
	return job
}

// newRun returns the record of a run that starts now.
func (o Order) newRun(now time.Time) record.Run {
	run := record.Run{
		ID: slotID(o.Job.Name, o.Slot), Job: o.Job.Name, Source: record.SourceClawsup, Slot: o.Slot, StartedAt: now,
		TimeoutSeconds: o.Job.Timeout.Seconds(), Verdict: record.VerdictRunning, Delivery: record.DeliveryNone,
		Attempt: 1, Configured: o.Configured,
	}
	if o.Slot.IsZero() {
		run.ID = slotID(o.Job.Name, now) + "-" + strings.ToLower(rand.Text()[:6])
		run.Slot = externalSlot(o.Job, now)
	}
	return run
}
