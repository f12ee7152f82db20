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
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
	"github.com/clawsup/clawsup/service"
)

const (
	// jobTick is how often the clock and the jobs' files are looked at. A timer alone would stand still in sleep.
	jobTick = 5 * time.Second
	// jobLookGap keeps a busy store from keeping the watchdog busy.
	jobLookGap  = 200 * time.Millisecond
	jobPruneGap = 24 * time.Hour
)

// jobKeeper starts the scheduled jobs and watches over all of them.
type jobKeeper struct {
	*daemon
	looking  sync.Mutex // guards watchdog
	watchdog *jobs.Watchdog
	roster   *jobs.Roster
	journal  *jobs.Journal
}

func (d *daemon) jobsPart() part {
	journal := jobs.NewJournal(d.Home)
	k := &jobKeeper{daemon: d, journal: journal, watchdog: jobs.NewWatchdog(d.Home, d.store, journal), roster: jobs.NewRoster(journal)}
	return part{
		loops: []loop{{"schedule", k.schedule}, {"job watchdog", k.watch}, {"prune", k.prune}},
		report: func(ctx context.Context, status *record.Status) (err error) {
			status.Jobs, err = k.roster.Status(ctx, d.store, d.config.get(), status.Time)
			return err
		},
	}
}

func (k *jobKeeper) schedule(ctx context.Context, h *heartbeat) error {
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
	scheduler := jobs.NewScheduler(k.store, k.journal)
	for {
		cfg, reloaded := k.config.watch()
		if len(cfg.Jobs) > 0 {
			k.journal.Reserve()
		}
		round, err := scheduler.Step(ctx, cfg, time.Now())
		k.fault("follow the schedule", err)
		// Missed slots are told before a good run can make up for them.
		if round.Passed && scheduler.Save(ctx) == nil {
			k.look(ctx)
		}
		for _, order := range round.Orders {
			launches.Go(func() { k.launch(ctx, program, order) })
		}
		k.fault("record the schedule", scheduler.Save(ctx))
		wait := jobTick
		if !round.Next.IsZero() {
			wait = min(wait, time.Until(round.Next))
		}
		if !h.rest(ctx, wait, reloaded) {
			return nil
		}
	}
}

// launch runs a job as `clawsup run`, outside the daemon's session and service, so that it outlives both.
func (k *jobKeeper) launch(ctx context.Context, program string, order jobs.Order) {
	name := filename.For(order.Job.Name)
	argv := service.OwnScope(ctx, "job-"+name, []string{program, "run", "--order", name})
	if ctx.Err() == nil { // else the slot is left for the next daemon
		k.fault("run a job", jobs.Launch(ctx, k.Home, k.store, k.journal, argv, order))
	}
}

func (k *jobKeeper) watch(ctx context.Context, h *heartbeat) error {
	for {
		changed := k.store.Changed()
		_, reloaded := k.config.watch()
		k.look(ctx)
		k.awaitNews(ctx, h, changed, reloaded)
		if !h.rest(ctx, jobLookGap, nil) {
			return nil
		}
	}
}

// awaitNews returns when there may be something new for the watchdog. Meanwhile it leaves the store alone.
func (k *jobKeeper) awaitNews(ctx context.Context, h *heartbeat, changed, reloaded <-chan struct{}) {
	for stirred := false; !stirred; {
		h.beat()
		select {
		case <-ctx.Done():
			return
		case <-changed:
			return
		case <-reloaded:
			return
		case <-time.After(onTheSecond(time.Now(), jobTick)):
		}
		k.looking.Lock()
		stirred = k.watchdog.NeedsCheck(time.Now())
		k.looking.Unlock()
	}
}

func (k *jobKeeper) look(ctx context.Context) {
	k.looking.Lock()
	defer k.looking.Unlock()
	set := func(p incident.Problem, present bool, r incident.Report) error {
		k.report(ctx, p, present, r)
		return nil
	}
	k.fault("watch the jobs", k.watchdog.Look(ctx, k.config.get(), set, time.Now()))
}

func (k *jobKeeper) prune(ctx context.Context, h *heartbeat) error {
	for wait := time.Minute; h.rest(ctx, wait, nil); wait = jobPruneGap {
		jobs.PruneLogs(k.Home.Logs(), time.Now())
		k.fault("prune the runs", k.store.Update(ctx, func(tx *store.Tx) error { return tx.Prune(time.Now()) }))
	}
	return nil
}
