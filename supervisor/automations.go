package supervisor

import (
	"context"
	"errors"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/watch"
)

const (
	// cronBurst gathers the several events of one change into one poll.
	cronBurst = 200 * time.Millisecond
	// cronRecheck is when to poll once more, since an event can come before its row is written.
	cronRecheck = 2 * time.Second
	// cronRedial is the wait after a failed poll, unless the watch has news sooner.
	cronRedial = 10 * time.Second
	// cronPollLimit allows a poll its many calls and checks, each of which may take a minute.
	cronPollLimit = 2 * time.Hour
)

// followAutomations has the runs of the gateway's own cron jobs judged.
func (d *daemon) followAutomations(ctx context.Context, h *loop.Heartbeat) error {
	for ctx.Err() == nil {
		status, wake := d.monitor.Status.Watch()
		cfg, reloaded := d.Config.Watch()
		wait := cfg.Gateway.PollInterval.Duration
		var err error
		switch {
		case lacksAutomations(cfg):
			wait, wake = loop.Forever, reloaded
		case cfg.Gateway.Kind != config.KindOpenClaw:
			err, wait, wake = d.Follower.Review(ctx, cfg, d.Tracker(), time.Now()), loop.Forever, reloaded
		case !status.Ready:
			err = d.Follower.Review(ctx, cfg, d.Tracker(), time.Now())
		case d.restarts.WantsQuiet():
			wait = watch.QuietRecheck
		default:
			err, wait = d.followConnection(ctx, h), min(wait, cronRedial)
			if err == nil {
				wait = min(wait, cronRecheck) // it may be back before the watch has seen it go
			}
		}
		if !errors.Is(err, openclaw.ErrUnavailable) { // that is the watch's to report
			d.logError("follow the gateway's jobs", err)
		}
		h.Sleep(ctx, wait, wake)
	}
	return nil
}

// lacksAutomations means that a run could pass without the evidence that its owner wants. The gateway keeps its runs for later.
func lacksAutomations(cfg *config.Config) bool {
	return cfg.IsIncomplete(config.TableAutomation) || cfg.IsIncomplete(config.TableGateway)
}

// followConnection polls at each pushed event and at each interval, for as long as one connection lasts.
func (d *daemon) followConnection(ctx context.Context, h *loop.Heartbeat) error {
	began := time.Now()
	client, err := d.Gateways.Dial(ctx)
	if err != nil {
		d.monitor.NoteJobsRead(ctx, began, err)
		return err
	}
	defer h.Beat()
	defer client.Close()
	next := time.NewTimer(0)
	defer next.Stop()
	pushed, rechecking := false, false
	for err == nil {
		cfg, reloaded := d.Config.Watch()
		if cfg.Gateway.Kind != config.KindOpenClaw || lacksAutomations(cfg) {
			return nil
		}
		var stored <-chan struct{}
		if d.Follower.HasUndelivered() {
			stored = d.Store.Changed()
			if err := d.Follower.Review(ctx, cfg, d.Tracker(), time.Now()); err != nil {
				return err
			}
		}
		h.Idle()
		select {
		case <-ctx.Done():
			return nil
		case <-client.Done():
			return nil
		case <-stored:
		case <-reloaded:
			next.Reset(0)
		case <-client.Events():
			if !pushed {
				pushed = true
				next.Reset(cronBurst)
			}
		case <-next.C:
			h.Allow(cronPollLimit)
			err = d.pollAutomations(ctx, client, cfg, pushed || rechecking)
			next.Reset(cfg.Gateway.PollInterval.Duration)
			if pushed {
				next.Reset(min(cronRecheck, cfg.Gateway.PollInterval.Duration))
			}
			pushed, rechecking = false, pushed
		}
		h.Beat()
	}
	return err
}

// pollAutomations is one poll, and tells the watch what it may learn from it. pushed means that an event caused it.
func (d *daemon) pollAutomations(ctx context.Context, client *openclaw.Client, cfg *config.Config, pushed bool) error {
	if pushed {
		d.monitor.WakeAgent() // a job may have failed because no turn works
	}
	began := time.Now()
	err := d.Follower.Poll(ctx, client, cfg, d.Tracker(), began)
	d.monitor.NoteJobsRead(ctx, began, err)
	return err
}
