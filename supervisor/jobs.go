package supervisor

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/clawsup/clawsup/internal/filename"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/jobs"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/store"
	"github.com/clawsup/clawsup/service"
)

const (
	// jobTick is how often the clock and the jobs' files are looked at. A timer alone would stand still in sleep.
	jobTick = 5 * time.Second
	// jobCheckGap keeps a busy store from keeping the watchdog busy.
	jobCheckGap = 200 * time.Millisecond
	jobPruneGap = 24 * time.Hour
)

// jobLoops start the scheduled jobs, and watch over all jobs.
type jobLoops struct {
	*daemon
	mu       sync.Mutex // guards watchdog
	watchdog *jobs.Watchdog
}

func (j *jobLoops) schedule(ctx context.Context, h *loop.Heartbeat) error {
	// The path that we were started by outlasts an upgrade, where a symbolic link's target may not.
	program := os.Args[0]
	if !filepath.IsAbs(program) {
		var err error
		if program, err = os.Executable(); err != nil {
			return err
		}
	}
	var launches sync.WaitGroup
	defer launches.Wait()
	scheduler := jobs.NewScheduler(j.Store, j.Journal)
	for ctx.Err() == nil {
		cfg, reloaded := j.Config.Watch()
		if len(cfg.Jobs) > 0 {
			j.Journal.Reserve()
		}
		round, err := scheduler.Step(ctx, cfg, time.Now())
		j.logError("follow the schedule", err)
		// Missed slots are reported before a good run can make up for them.
		if round.SlotsNotRun && scheduler.Save(ctx) == nil {
			j.check(ctx)
		}
		for _, order := range round.Orders {
			launches.Go(func() { j.launch(ctx, program, order) })
		}
		j.logError("record the schedule", scheduler.Save(ctx))
		h.Sleep(ctx, min(jobTick, loop.Until(round.Next)), reloaded)
	}
	return nil
}

// launch runs a job as `clawsup run`, outside the daemon's session and service, so that it outlives both.
func (j *jobLoops) launch(ctx context.Context, program string, order jobs.Order) {
	name := filename.For(order.Job.Name)
	argv := service.OwnScope(ctx, "job-"+name, []string{program, "run", "--order", name})
	if ctx.Err() == nil { // else the slot is left for the next daemon
		j.logError("run a job", jobs.Launch(ctx, j.Home, j.Store, j.Journal, argv, order))
	}
}

func (j *jobLoops) watch(ctx context.Context, h *loop.Heartbeat) error {
	for ctx.Err() == nil {
		changed := j.Store.Changed()
		_, reloaded := j.Config.Watch()
		j.check(ctx)
		j.awaitNews(ctx, h, changed, reloaded)
		h.Sleep(ctx, jobCheckGap, nil)
	}
	return nil
}

// awaitNews returns when there may be something new for the watchdog. Meanwhile it leaves the store alone.
func (j *jobLoops) awaitNews(ctx context.Context, h *loop.Heartbeat, changed, reloaded <-chan struct{}) {
	for due := false; !due; {
		h.Beat()
		select {
		case <-ctx.Done():
			return
		case <-changed:
			return
		case <-reloaded:
			return
		case <-time.After(loop.OnTheSecond(time.Now(), jobTick)):
		}
		j.mu.Lock()
		due = j.watchdog.NeedsCheck(time.Now())
		j.mu.Unlock()
	}
}

func (j *jobLoops) check(ctx context.Context) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.logError("watch the jobs", j.watchdog.Check(ctx, j.Config.Get(), time.Now(), func(s incident.Snapshot) error {
		j.Incidents.Sync(ctx, s)
		return nil
	}))
}

func (d *daemon) prune(ctx context.Context, h *loop.Heartbeat) error {
	for wait := time.Minute; h.Sleep(ctx, wait, nil); wait = jobPruneGap {
		jobs.PruneLogs(d.Home.LogsDir(), time.Now())
		d.logError("prune the runs", d.Store.Update(ctx, func(tx *store.Tx) error { return tx.Prune(time.Now()) }))
	}
	return nil
}
