package openclaw

import (
	"context"
	"slices"

	"github.com/clawsup/clawsup/internal/record"
)

// Presence is what a running gateway says of a capability.
type Presence int

// The kinds of presence.
const (
	PresenceUnknown  Presence = iota // it gave no list of that kind
	PresenceUnlisted                 // its list leaves it out
	PresenceOff                      // it is disabled, or not configured
	PresenceDown                     // it is meant to run, but is not connected
	PresenceFailed                   // its plugin has failed
	PresenceWorking
)

// Inventory is what a running gateway says of its channels, plugins and agents.
type Inventory struct {
	Listed map[record.Capability]Presence
	// Kinds are those of which it gave a list.
	Kinds []record.CapabilityKind
}

// Of returns the presence of any capability.
func (i Inventory) Of(c record.Capability) Presence {
	presence, listed := i.Listed[c]
	switch {
	case c.Kind == record.CapabilityChannel && i.Listed[record.Capability{Kind: record.CapabilityPlugin, ID: c.ID}] == PresenceFailed:
		return PresenceFailed
	case !listed && slices.Contains(i.Kinds, c.Kind):
		return PresenceUnlisted
	}
	return presence
}

// Inventory asks for the channels, and puts them together with the plugins and agents that the gateway has given.
func (c *Client) Inventory(ctx context.Context, plugins []record.PluginState, agents []Agent) (Inventory, error) {
	var status struct {
		Partial         bool
		ChannelAccounts map[string][]channelAccount
	}
	if err := c.query(ctx, "channels.status", params{}, &status); err != nil {
		return Inventory{}, err
	}
	// The gateway gives no list of plugins when it has none.
	inventory := Inventory{Listed: map[record.Capability]Presence{}, Kinds: []record.CapabilityKind{record.CapabilityPlugin}}
	if status.ChannelAccounts != nil && !status.Partial {
		inventory.Kinds = append(inventory.Kinds, record.CapabilityChannel)
	}
	if len(agents) > 0 {
		inventory.Kinds = append(inventory.Kinds, record.CapabilityAgent)
	}
	for id, accounts := range status.ChannelAccounts {
		if len(accounts) > 0 && !status.Partial {
			inventory.Listed[record.Capability{Kind: record.CapabilityChannel, ID: id}] = channelPresence(accounts)
		}
	}
	for _, plugin := range plugins {
		presence := PresenceWorking
		if plugin.Error != "" {
			presence = PresenceFailed
		}
		inventory.Listed[record.Capability{Kind: record.CapabilityPlugin, ID: plugin.ID}] = presence
	}
	for _, agent := range agents {
		inventory.Listed[record.Capability{Kind: record.CapabilityAgent, ID: agent.ID}] = PresenceWorking
	}
	return inventory, nil
}

// channelPresence is that of the channel's best account.
func channelPresence(accounts []channelAccount) Presence {
	accounts = slices.DeleteFunc(accounts, channelAccount.turnedOff)
	switch {
	case len(accounts) == 0:
		return PresenceOff
	case slices.ContainsFunc(accounts, func(a channelAccount) bool { return a.downReason() == "" }):
		return PresenceWorking
	}
	return PresenceDown
}
