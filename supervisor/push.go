package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/metrics"
)

const pushTimeout = 15 * time.Second

// push sends the metrics to the configured receiver. A failure is a warning in
// the status and no incident, since a laptop is often offline.
func (d *daemon) push(ctx context.Context, h *loop.Heartbeat) error {
	for ctx.Err() == nil {
		cfg, reloaded := d.Config.Watch()
		var next time.Time
		var err error
		if cfg.Push.SecretUnreadable {
			err = errors.New("a secret under [push] cannot be read; `clawsup config check` says why")
		} else if cfg.Push.URL != "" {
			next = time.Now().Add(cfg.Push.Interval.Duration)
			err = d.pushOnce(ctx, cfg.Push)
		}
		d.logError("push the metrics", err)
		if err != nil {
			err = fmt.Errorf("the metrics are not being pushed: %w", err)
		}
		d.pushErr.Set(err)
		h.Sleep(ctx, loop.Until(next), reloaded)
	}
	return nil
}

func (d *daemon) pushOnce(ctx context.Context, settings config.Push) error {
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	instance := d.Host
	if d.Home.Profile != "" {
		instance += "/" + d.Home.Profile
	}
	receiver := metrics.Receiver{URL: settings.URL, Token: settings.Token, Instance: cmp.Or(settings.Instance, instance)}
	return receiver.Push(ctx, d.scrape(ctx))
}
