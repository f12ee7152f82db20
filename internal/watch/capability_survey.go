package watch

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

// survey is what the gateway and its config say of its capabilities at one moment. Neither is enough alone:
// the gateway leaves out a plugin that it has not needed yet, and the config may hold an edit that it has refused.
type survey struct {
	inventory openclaw.Inventory
	roster    openclaw.Roster
}

// prove returns proven with what works now, and without what has failed, which has an incident of its own.
// A channel stands for its own plugin too.
func (s survey) prove(proven []record.ProvenCapability) (next []record.ProvenCapability) {
	all := map[record.Capability]record.ProvenCapability{}
	for _, p := range proven {
		all[p.Capability] = p
	}
	for c, presence := range s.inventory.Listed {
		p := all[c]
		p.Capability = c
		if presence == openclaw.PresenceWorking && !s.dropped(p) {
			all[c] = record.ProvenCapability{Capability: c, Keys: s.roster.Keys(c)}
		}
	}
	inOrder := func(a, b record.Capability) int { return cmp.Compare(a.String(), b.String()) }
	for _, c := range slices.SortedFunc(maps.Keys(all), inOrder) {
		channel := record.Capability{Kind: record.CapabilityChannel, ID: c.ID}
		_, wasChannel := all[channel]
		_, isChannel := s.inventory.Listed[channel]
		ofChannel := c.Kind == record.CapabilityPlugin && (wasChannel || isChannel)
		ours := c == record.Capability{Kind: record.CapabilityPlugin, ID: openclaw.ChatPlugin} // `chat remove` is no loss
		if !ofChannel && !ours && s.inventory.Of(c) != openclaw.PresenceFailed {
			next = append(next, all[c])
		}
	}
	return next
}

// dropped reports whether the config turns p off, or has lost a key that named it.
func (s survey) dropped(p record.ProvenCapability) bool {
	keys := s.roster.Keys(p.Capability)
	return s.roster.TurnsOff(p.Capability) || slices.ContainsFunc(p.Keys, func(key string) bool { return !slices.Contains(keys, key) })
}

// gone returns those of proven that are lost. moreToCome means that the config has dropped a plugin which the gateway still lists.
func (s survey) gone(proven []record.ProvenCapability) (gone []record.Capability, moreToCome bool) {
	for _, p := range proven {
		presence, isPlugin := s.inventory.Of(p.Capability), p.Kind == record.CapabilityPlugin
		// A channel can be set up in the environment alone, and the default agent needs no key.
		needsNoKey := !isPlugin && len(p.Keys) == 0
		if presence == openclaw.PresenceOff || presence == openclaw.PresenceUnlisted && (needsNoKey || s.dropped(p)) {
			gone = append(gone, p.Capability)
		}
		moreToCome = moreToCome || isPlugin && presence == openclaw.PresenceWorking && s.dropped(p)
	}
	return gone, moreToCome
}

// standingLosses returns the losses that are recent, and of which something has not come back.
func (s survey) standingLosses(losses []record.CapabilityLoss, now time.Time) (standing []record.CapabilityLoss) {
	absent := func(c record.Capability) bool { return s.inventory.Of(c) != openclaw.PresenceWorking }
	for _, loss := range losses {
		if now.Sub(loss.At).Abs() < lossShownFor && slices.ContainsFunc(loss.Gone, absent) {
			standing = append(standing, loss)
		}
	}
	return standing
}
