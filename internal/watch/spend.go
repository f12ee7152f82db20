package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// spendCheck counts the agent's tokens, and keeps the incident spend_high.
type spendCheck struct {
	*Monitor
	ledger *ledger // nil until the first poll
	meter  meter
	// reported is the report that stands. Its figures are not kept up to date, since each change is written to disk.
	reported incident.Report
}

func newSpendCheck(m *Monitor) *spendCheck { return &spendCheck{Monitor: m} }

func (c *spendCheck) check(ctx context.Context, p poll) error { return c.count(ctx, p.client) }

func (c *spendCheck) count(ctx context.Context, source usageSource) error {
	if err := c.openLedger(ctx); err != nil {
		return err
	}
	complete, err := c.meter.read(ctx, source, c.ledger)
	now := time.Now()
	total, biggest := c.ledger.lastHour(now)
	setting := int64(c.Config.Get().Watch.TokensPerHour)
	limit := cmp.Or(setting, usualLimit(c.ledger.Hours, now))
	if c.ledger.unsaved > 0 {
		if total > limit {
			c.ledger.hourOf(now).High = true
		}
		if complete {
			c.ledger.prune(now)
		}
		err = errors.Join(err, c.save(ctx))
	}
	switch {
	case total > limit:
		c.report(ctx, overspend{total: total, limit: limit, limitIsSet: setting > 0, biggest: biggest})
	case complete:
		c.reported = incident.Report{}
		c.Incidents.Set(ctx, incident.SpendHigh, false, incident.Report{Subject: subjectGateway})
	}
	return err
}

// openLedger loads the ledger. It begins one if there is none, or if the clock has been set back to before its floor.
func (c *spendCheck) openLedger(ctx context.Context) error {
	if c.ledger == nil {
		stored, err := c.Store.Spend(ctx)
		if err != nil {
			return err
		}
		c.ledger = &ledger{Spend: stored}
	}
	began := c.started.Round(0)
	switch {
	case c.ledger.Floor.After(time.Now()):
		began = time.Now().Round(0)
	case c.ledger.Cursors != nil:
		return nil
	}
	c.ledger, c.meter = newLedger(began), meter{}
	return c.save(ctx)
}

// save leaves the tokens as unsaved if it fails, so that the next save counts them.
func (c *spendCheck) save(ctx context.Context) error {
	err := c.Store.Update(ctx, func(tx *store.Tx) error { return tx.SaveSpend(c.ledger.Spend, c.ledger.unsaved) })
	if err == nil {
		c.ledger.unsaved = 0
	}
	return err
}

// report gives a second alert only for another spender that is over the limit by itself.
func (c *spendCheck) report(ctx context.Context, o overspend) {
	if c.reported.State == "" || c.reported.State != o.biggest.By.Key() && o.biggest.Tokens > o.limit {
		c.reported = o.report()
	}
	problem := incident.SpendHigh
	if o.limitIsSet {
		problem.Title = "The agent is spending more tokens than its limit"
	}
	if !c.reportUnlessPaused(ctx, problem, true, c.reported) {
		c.reported = incident.Report{}
	}
}

// overspend is an hour with more tokens than its limit.
type overspend struct {
	total, limit int64
	limitIsSet   bool
	biggest      record.Charge
}

func (o overspend) report() incident.Report {
	limit := "The limit on this machine is %s."
	if o.limitIsSet {
		limit = "tokens_per_hour is %s."
	}
	who, fix := describeSpender(o.biggest.By)
	return incident.Report{
		Subject: subjectGateway, State: o.biggest.By.Key(),
		Detail: fmt.Sprintf("It spent %s tokens in the last hour. "+limit+" The biggest spender is %s, with %s.",
			humanize.Comma(o.total), humanize.Comma(o.limit), who, humanize.Comma(o.biggest.Tokens)),
		Fix: fix + " If the spend is meant, set tokens_per_hour above it in config.toml.",
	}
}

// describeSpender says who a spender is, and how to stop it.
func describeSpender(s record.Spender) (who, fix string) {
	name := prose.Truncate(prose.OneLine(s.Name), 80)
	switch s.Kind {
	case record.SpenderHeartbeat:
		return "the heartbeat", "Run `openclaw system heartbeat disable` to stop heartbeats until the gateway restarts."
	case record.SpenderJob:
		return fmt.Sprintf("the job %q", cmp.Or(name, s.ID)), "Run `openclaw cron disable " + prose.ShellQuote(s.ID) + "` to stop the job."
	case record.SpenderSubagent:
		fix = "Send /stop in the chat that started it."
	default:
		fix = "Send /stop in that chat to end a turn that goes on, and /new to drop a long history."
	}
	who = fmt.Sprintf("the %s %s", s.Kind, s.ID)
	if name != "" {
		who += " (" + name + ")"
	}
	return who, fix
}
