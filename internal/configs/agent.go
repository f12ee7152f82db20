package configs

import (
	"cmp"
	"context"
	"slices"

	"github.com/clawsup/clawsup/internal/record"
)

// Review is one look at the agent of a gateway that runs a config.
type Review struct {
	// Seen has TurnRefused only if the latest turn was refused.
	Seen          record.AgentSeen
	TurnSucceeded bool
	// Settings is as in record.Setup.
	Settings string
	// Tested means that a guarded restart has accepted the config, whatever it found.
	Tested bool
}

// Review records how the agent does on the config with this hash, if that is on the list. It writes only what is new.
func (h *History) Review(ctx context.Context, hash string, r Review) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	good := h.listLocked(ctx)
	n := indexOf(good, hash)
	if n < 0 {
		return nil
	}
	entry := &good[n]
	entry.Worked = entry.Worked || r.TurnSucceeded && lostNothing(r.Seen, newest(good, worked))
	entry.Untested = entry.Untested && !entry.Worked && !r.Tested
	r.Seen.TurnRefused = r.Seen.TurnRefused || entry.Seen.TurnRefused && !r.TurnSucceeded
	r.Seen.Version = cmp.Or(r.Seen.Version, entry.Seen.Version)
	entry.Seen = r.Seen
	if r.Tested || entry.Settings == "" {
		entry.Settings = r.Settings
	}
	return h.setLocked(ctx, good)
}

// lostNothing reports whether each channel is connected and each plugin loaded. One that was just as broken on the
// last good config does not count, or no later config could be good while, say, one phone stays logged out.
func lostNothing(now record.AgentSeen, last record.GoodConfig) bool {
	lostChannel := func(c record.ChannelState) bool {
		before, had := last.Seen.Channel(c.Name)
		return !c.Connected && (!had || before.Connected || before.Refused != c.Refused)
	}
	lostPlugin := func(id string) bool { return last.Worked && !slices.Contains(last.Seen.FailedPlugins, id) }
	return !slices.ContainsFunc(now.Channels, lostChannel) && !slices.ContainsFunc(now.FailedPlugins, lostPlugin)
}

// refusedOn reports whether the agent's key, model or login was turned down on a config.
func refusedOn(g record.GoodConfig) bool {
	return g.Seen.TurnRefused || slices.ContainsFunc(g.Seen.Channels, func(c record.ChannelState) bool { return c.Refused })
}

// NeedsTest reports whether a start on the config with this hash, meaning these settings, is a change that a turn must prove.
// It is none if that config is the one that ran last, and the gateway either came up on it or had a good turn on it.
func (h *History) NeedsTest(ctx context.Context, hash, settings string) bool {
	good := h.list(ctx)
	if indexOf(good, hash) != 0 {
		return true
	}
	latest := good[0]
	return latest.Untested || cmp.Or(latest.Settings, settings) != settings || !latest.Worked && lastBooted(good).Hash != hash
}

// Latest returns the config that a gateway was last seen to run. It is zero if there is none.
func (h *History) Latest(ctx context.Context) record.GoodConfig {
	return newest(h.list(ctx), func(record.GoodConfig) bool { return true })
}
