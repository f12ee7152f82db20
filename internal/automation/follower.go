// Package automation sees through the gateway's own cron jobs. It judges each
// run on evidence, sends a refused reply again, and notices a schedule that is
// not being kept. It never runs a job, and only Smoke calls a model.
package automation

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

const (
	// sleepGap, beyond the poll interval, between two looks means that the machine was asleep.
	sleepGap = 2 * time.Minute
	// deafLooks in a row that time out on the list of jobs mean that the scheduler is locked up.
	deafLooks = 3
)

// Gateway is a connection to the gateway, as *openclaw.Client is.
type Gateway interface {
	Generation(context.Context) (record.Generation, error)
	ProcessStarted() time.Time
	SchedulerOff(context.Context) (bool, error)
	CronJobs(context.Context) ([]openclaw.CronJob, error)
	CronRuns(ctx context.Context, job string, offset int) (runs []openclaw.CronRun, more bool, err error)
	Trace(context.Context, openclaw.CronRun) (openclaw.Trace, error)
	Redelivery(ctx context.Context, job string, started, ended time.Time) (record.Delivery, error)
	Agents(context.Context) ([]openclaw.Agent, error)
	Models(context.Context) (openclaw.Catalog, error)
	OtherRuntime(agent string, model openclaw.Model, runtime string) string
	Mask(text string) string
}

// Follower keeps the store in step with the gateway's scheduler. All that must
// survive a restart is in the store. Only Describe is safe for concurrent use.
type Follower struct {
	store *store.Store
	// started parts old history from new runs, the first time that the gateway is seen.
	started time.Time

	gateway    Gateway // the connection of the last look
	generation record.Generation
	looked     time.Time
	awake      time.Time // since when it has watched this connection without a gap
	busy       time.Time // when it last saw a job running
	deaf       int       // how many looks in a row got no list of jobs in time
	owing      bool
	// reviewed is the memory as the last review left it. It is never changed.
	reviewed atomic.Pointer[memory]
}

// NewFollower returns a follower for a daemon that started at the given time.
func NewFollower(s *store.Store, started time.Time) *Follower {
	return &Follower{store: s, started: started}
}

// look is one pass over the gateway's jobs and runs.
type look struct {
	*Follower
	*memory
	cfg  *config.Config
	book incident.Tracker
	now  time.Time

	jobs    map[string]openclaw.CronJob
	agents  []openclaw.Agent
	catalog openclaw.Catalog // fetched when first needed
}

// Look records the runs that are new, checks the schedules, and then does a
// Review. While nothing changes it writes nothing.
func (f *Follower) Look(ctx context.Context, gateway Gateway, cfg *config.Config, book incident.Tracker, now time.Time) error {
	now = now.Round(0) // a monotonic clock would hide a sleep
	m, err := recall(ctx, f.store)
	if err != nil {
		return err
	}
	if gateway != f.gateway {
		if f.generation, err = gateway.Generation(ctx); err != nil && !errors.Is(err, openclaw.ErrShape) {
			return err
		}
		f.generation.StartedAt = gateway.ProcessStarted().Round(time.Second)
		f.gateway, f.awake = gateway, now
	} else if now.Sub(f.looked).Abs() > cfg.Gateway.PollInterval.Duration+sleepGap {
		f.awake = now
	}
	f.looked = now
	l := &look{Follower: f, memory: m, cfg: cfg, book: book, now: now}
	m.watch.Odd = ""
	switch err := l.follow(ctx); {
	case unreadable(err):
		m.watch.Odd = err.Error()
	case err != nil:
		return err
	}
	return f.review(ctx, m, cfg, book, now)
}

func (l *look) follow(ctx context.Context) error {
	// Jobs are read first, so that a run which ends in between is in one answer or both.
	jobs, err := l.gateway.CronJobs(ctx)
	if !errors.Is(err, context.DeadlineExceeded) {
		l.deaf = 0
	} else if l.deaf++; l.deaf >= deafLooks {
		l.watch.Stopped = "The gateway takes connections, but does not answer when asked for its jobs."
		return nil
	}
	if err != nil {
		return err
	}
	l.jobs = map[string]openclaw.CronJob{}
	for _, job := range jobs {
		if l.odd(job.Odd); job.ID != "" {
			l.jobs[job.ID] = job
		}
	}
	complete := len(l.jobs) == len(jobs)
	if l.agents, err = l.gateway.Agents(ctx); l.fatal(err) {
		return err
	}
	off, err := l.gateway.SchedulerOff(ctx)
	if l.fatal(err) {
		return err
	}
	if err := l.recordRuns(ctx); l.fatal(err) {
		return err
	}
	if complete {
		l.noticeGone()
	}
	l.checkSchedules(off)
	return l.askQueue(ctx)
}

// fatal reports whether err ends the look. An answer that cannot be read only leaves something unknown.
func (l *look) fatal(err error) bool {
	if unreadable(err) {
		l.odd(err.Error())
		return false
	}
	return err != nil
}

// odd keeps the first thing that could not be understood.
func (l *look) odd(what string) {
	if l.watch.Odd == "" {
		l.watch.Odd = what
	}
}

// Review follows the replies that are being sent again, and raises and
// resolves incidents. It needs no gateway.
func (f *Follower) Review(ctx context.Context, cfg *config.Config, book incident.Tracker, now time.Time) error {
	m, err := recall(ctx, f.store)
	if err != nil {
		return err
	}
	return f.review(ctx, m, cfg, book, now)
}

// Owing reports whether a reply was undelivered at the last review. Review is
// then worth calling whenever the store has changed.
func (f *Follower) Owing() bool { return f.owing }

func (f *Follower) review(ctx context.Context, m *memory, cfg *config.Config, book incident.Tracker, now time.Time) error {
	f.owing = false
	for _, a := range m.sorted() {
		if err := f.followReplies(ctx, a, now); err != nil {
			return err
		}
		f.owing = f.owing || len(a.Owed) > 0
		m.expire(a, now)
	}
	if m.changed() {
		if err := f.store.Update(ctx, m.save); err != nil {
			return err
		}
	}
	f.reviewed.Store(m)
	return book.Sync(ctx, f.store, incident.Snapshot{Owner: owner, Faults: m.faults(cfg), Resolution: "sees it no more"}, now)
}
