package watch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/gateway"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/openclaw"
)

const (
	// pollLimit bounds one poll of the agent's signals.
	pollLimit = 2 * time.Minute
	// QuietRecheck is how soon to try again when a restart wants the gateway left alone.
	QuietRecheck = 250 * time.Millisecond
)

var errNoConnection = errors.New("cannot connect")

// poll is what the checks of the agent share in one round.
type poll struct {
	gateway *gateway.Instance
	client  *openclaw.Client
	// servedAt is when this process of the gateway began to serve.
	servedAt time.Time
	summary  openclaw.Summary
	// summaryErr is why summary could not be read.
	summaryErr error
}

// CheckAgent is the loop that reads what a serving gateway tells of its agent. It calls no model.
func (m *Monitor) CheckAgent(ctx context.Context, h *loop.Heartbeat) error {
	components, abilities, spend := newComponentCheck(m), &abilityCheck{Monitor: m}, newSpendCheck(m)
	for ctx.Err() == nil {
		a, changed := m.assessment.Watch()
		cfg, reloaded := m.Config.Watch()
		g, _ := m.Gateways.Last()
		wait := cfg.Gateway.PollInterval.Duration
		switch {
		case g == nil || a.servedAt.IsZero() || cfg.Gateway.Kind != config.KindOpenClaw:
		case m.Restarts.WantsQuiet():
			wait = QuietRecheck
		default:
			h.Allow(pollLimit)
			err := pollAgent(ctx, g, a, components.check, abilities.check, spend.check)
			if errors.Is(err, errNoConnection) {
				abilities.noteUnreachable(ctx, err)
			}
			if !errors.Is(err, openclaw.ErrUnavailable) && !errors.Is(err, openclaw.ErrAuth) { // those have incidents of their own
				m.LogError("read the agent's signals", err)
			}
		}
		h.Idle()
		select {
		case <-ctx.Done():
		case <-changed:
		case <-reloaded:
		case <-m.wakeAgent:
		case <-time.After(wait):
		}
	}
	return nil
}

// pollAgent runs every check on one connection. One that fails does not keep the others from running.
func pollAgent(ctx context.Context, g *gateway.Instance, a assessment, checks ...func(context.Context, poll) error) error {
	ctx, cancel := context.WithTimeout(ctx, pollLimit)
	defer cancel()
	client, err := g.Dial(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", errNoConnection, err)
	}
	defer client.Close()
	p := poll{gateway: g, client: client, servedAt: a.servedAt}
	p.summary, p.summaryErr = client.Summary(ctx)
	for _, check := range checks {
		err = errors.Join(err, check(ctx, p))
	}
	return err
}
