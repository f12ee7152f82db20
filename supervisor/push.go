package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/metrics"
)

const pushTimeout = 15 * time.Second

// push sends the metrics to the configured receiver. A failure is a warning in
// the status and no incident, since a laptop is often offline.
func (p *publisher) push(ctx context.Context, h *heartbeat) error {
	for ctx.Err() == nil {
		cfg, reloaded := p.config.watch()
		var next <-chan time.Time
		var err error
		if cfg.Push.Unusable {
			err = errors.New("a secret under [push] cannot be read; `clawsup config check` says why")
		} else if cfg.Push.URL != "" {
			next, err = time.After(cfg.Push.Interval.Duration), p.pushOnce(ctx, cfg.Push)
		}
		if p.fault("push the metrics", err); err != nil {
			err = fmt.Errorf("the metrics are not being pushed: %w", err)
		}
		p.pushFault.set(err)
		h.idle()
		select {
		case <-ctx.Done():
		case <-reloaded:
		case <-next:
		}
		h.beat()
	}
	return nil
}

func (p *publisher) pushOnce(ctx context.Context, settings config.Push) error {
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	instance := p.host
	if p.Home.Profile != "" {
		instance += "/" + p.Home.Profile
	}
	receiver := metrics.Receiver{URL: settings.URL, Token: settings.Token, Instance: cmp.Or(settings.Instance, instance)}
	return receiver.Push(ctx, p.scrape(ctx))
}
