package watch

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

const (
	// lossShownFor is how long the incident of a loss stays open, unless what was lost comes back.
	lossShownFor = time.Hour
	// healthCache is a little more than the age that the gateway's list of plugins can have.
	healthCache = 65 * time.Second
)

type capabilityCheck struct {
	*Monitor
	// missingSince is since when the process that began to serve at servedAt has lacked something that worked.
	missingSince, servedAt time.Time
}

// check remembers the channels, plugins and agents that work, and tells of those that the config has lost.
func (c *capabilityCheck) check(ctx context.Context, p poll, agents []openclaw.Agent) error {
	roster, err := p.gateway.Install.Roster()
	if err != nil || p.summaryErr != nil {
		c.missingSince = time.Time{}
		return nil //nolint:nilerr // a config that cannot be read has an incident of its own
	}
	inventory, err := p.client.Inventory(ctx, p.summary.Plugins, agents)
	if err != nil {
		c.missingSince = time.Time{}
		return err
	}
	if !p.servedAt.Equal(c.servedAt) {
		c.servedAt, c.missingSince = p.servedAt, time.Time{}
	}
	return c.update(ctx, p.gateway.Install.ConfigFile, survey{inventory, roster}, time.Now())
}

func (c *capabilityCheck) update(ctx context.Context, configFile string, s survey, now time.Time) error {
	before, err := c.Store.Capabilities(ctx)
	if err != nil {
		return err
	}
	known := record.Capabilities{ConfigFile: configFile}
	if before.ConfigFile == configFile {
		known.Proven, known.Losses = before.Proven, s.standingLosses(before.Losses, now)
	}
	known.Proven = s.prove(known.Proven)
	if gone := c.confirmedLoss(ctx, s, known.Proven, now); gone != nil {
		rolledBack, err := c.rolledBackTo(ctx, s.roster)
		if err != nil {
			return err
		}
		known.Proven = slices.DeleteFunc(known.Proven, func(p record.ProvenCapability) bool { return slices.Contains(gone, p.Capability) })
		if !rolledBack {
			known.Losses = append(known.Losses, record.CapabilityLoss{Gone: gone, At: now})
		}
	}
	if !reflect.DeepEqual(before, known) {
		if err := c.Store.Update(ctx, func(tx *store.Tx) error { return tx.SetCapabilities(known) }); err != nil {
			return err
		}
	}
	c.syncUnlessPaused(ctx, incident.Snapshot{Code: incident.CapabilityLost.Code, Faults: c.lossFaults(known.Losses)})
	return nil
}

// confirmedLoss returns what is gone, once that has lasted and nothing else is about to go with it.
func (c *capabilityCheck) confirmedLoss(
	ctx context.Context, s survey, proven []record.ProvenCapability, now time.Time,
) []record.Capability {
	gone, moreToCome := s.gone(proven)
	if gone == nil || c.underPause(ctx) {
		c.missingSince = time.Time{}
		return nil
	}
	c.missingSince = cmp.Or(c.missingSince, now)
	cfg := c.Config.Get().Gateway
	wait := max(cfg.PollInterval.Duration, channelGraceProbes*cfg.ProbeInterval.Duration)
	if moreToCome {
		wait += healthCache
	}
	if now.Sub(c.missingSince) < wait {
		return nil
	}
	c.missingSince = time.Time{}
	return gone
}

// rolledBackTo reports whether it was a rollback, an undo or an update that wrote the config, of which the owner has been told.
func (c *capabilityCheck) rolledBackTo(ctx context.Context, roster openclaw.Roster) (bool, error) {
	const recent = 10
	restarts, err := c.Store.Restarts(ctx, time.Time{}, recent)
	return slices.ContainsFunc(restarts, func(r record.Restart) bool {
		wrote := r.Rollback != nil || r.UndoTo != "" || r.Update != nil
		return wrote && !roster.EditedAt.Before(r.CreatedAt) && (r.EndedAt.IsZero() || !roster.EditedAt.After(r.EndedAt))
	}), err
}

func (c *capabilityCheck) lossFaults(losses []record.CapabilityLoss) (faults []incident.Fault) {
	for _, loss := range losses {
		var names, phrases []string
		for _, capability := range loss.Gone {
			names, phrases = append(names, capability.String()), append(phrases, "the "+capability.String())
		}
		faults = append(faults, incident.Fault{Problem: incident.CapabilityLost, Report: incident.Report{
			Subject: strings.Join(names, ", "), Since: loss.At,
			State:  loss.At.UTC().Format(time.RFC3339Nano), // a second loss of the same things is told too
			Detail: fmt.Sprintf("The config no longer has or enables %s.", english.OxfordWordSeries(phrases, "or")),
			Action: "has not changed the config, and says this only once", SkipDestination: c.lostDestination(loss),
		}})
	}
	return faults
}

// lostDestination returns the owner's chat if its channel is what was lost, since a refusal there would be a second alert.
// With no other way to the owner it returns nothing, and the message goes straight through the gateway's bot.
func (c *capabilityCheck) lostDestination(loss record.CapabilityLoss) string {
	cfg := c.Config.Get()
	chats := c.Gateways.Chats(cfg)
	if chats == nil || !slices.ContainsFunc(cfg.Notify, func(n config.Notify) bool { return n.Kind != config.NotifyGateway }) {
		return ""
	}
	if !slices.Contains(loss.Gone, record.Capability{Kind: record.CapabilityChannel, ID: chats.Owner().Channel}) {
		return ""
	}
	return record.Message{Channel: record.GatewayChannel}.Destination()
}
