package supervisor

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/clawsup/clawsup/internal/automation"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	// cronBurst gathers the several events of one change into one look.
	cronBurst = 200 * time.Millisecond
	// cronEcho is when to look once more, since an event can come before its row is written.
	cronEcho = 2 * time.Second
	// cronRedial is the wait after a failed look, unless the watch has news sooner.
	cronRedial = 10 * time.Second
	// cronLookLimit allows a look its many calls and checks, each of which may take a minute.
	cronLookLimit = 2 * time.Hour
)

// automationsPart follows the gateway's own cron jobs. It comes after the part that lists jobs in a status.
func (d *daemon) automationsPart() part {
	follower := automation.NewFollower(d.store, d.started)
	return part{
		loops: []loop{{"automation", func(ctx context.Context, h *heartbeat) error { return d.followAutomations(ctx, h, follower) }}},
		report: func(ctx context.Context, status *record.Status) (err error) {
			status.Jobs, err = follower.Describe(ctx, status.Jobs)
			return err
		},
	}
}

func (d *daemon) followAutomations(ctx context.Context, h *heartbeat, follower *automation.Follower) error {
	for {
		seen, news := d.seen.watch()
		cfg, reloaded := d.config.watch()
		wait := cfg.Gateway.PollInterval.Duration
		var err error
		switch {
		case lacksAutomations(cfg):
			wait, news = math.MaxInt64, reloaded
		case cfg.Gateway.Kind != config.KindOpenClaw:
			err, wait, news = follower.Review(ctx, cfg, d.book(), time.Now()), math.MaxInt64, reloaded
		case !seen.Ready:
			err = follower.Review(ctx, cfg, d.book(), time.Now())
		default:
			if err, wait = d.followConnection(ctx, h, follower), min(wait, cronRedial); err == nil {
				wait = min(wait, cronEcho) // it may be back before the watch has seen it go
			}
		}
		if !errors.Is(err, openclaw.ErrUnavailable) { // that is the watch's to report
			d.fault("follow the gateway's jobs", err)
		}
		if !h.rest(ctx, wait, news) {
			return nil
		}
	}
}

// lacksAutomations means that a run could pass without the evidence that its owner wants. The gateway keeps its runs for later.
func lacksAutomations(cfg *config.Config) bool {
	return cfg.Lacks(config.TableAutomation) || cfg.Lacks(config.TableGateway)
}

// followConnection looks at each pushed event and each poll, for as long as one connection lasts.
func (d *daemon) followConnection(ctx context.Context, h *heartbeat, follower *automation.Follower) error {
	client, err := d.dial(ctx)
	if err != nil {
		return err
	}
	defer h.beat()
	defer client.Close()
	next := time.NewTimer(0)
	defer next.Stop()
	pushed := false
	for err == nil {
		cfg, reloaded := d.config.watch()
		if cfg.Gateway.Kind != config.KindOpenClaw || lacksAutomations(cfg) {
			return nil
		}
		var stored <-chan struct{}
		if follower.Owing() {
			stored = d.store.Changed()
			if err := follower.Review(ctx, cfg, d.book(), time.Now()); err != nil {
				return err
			}
		}
		h.idle()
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
			h.allow(cronLookLimit)
			err = follower.Look(ctx, client, cfg, d.book(), time.Now())
			if next.Reset(cfg.Gateway.PollInterval.Duration); pushed {
				next.Reset(min(cronEcho, cfg.Gateway.PollInterval.Duration))
			}
			pushed = false
		}
		h.beat()
	}
	return err
}
