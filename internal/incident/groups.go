package incident

import (
	"cmp"
	"slices"

	"github.com/clawsup/clawsup/internal/record"
)

// GatewayAway is the HiddenBy of a problem that a gateway out of service explains. One that cannot read its database is as good as that.
var GatewayAway = []string{
	GatewayDown.Code, GatewayHung.Code, CrashLoop.Code, GatewayStopped.Code, PortTaken.Code, GatewayStateDamaged.Code,
}

// StopsDeadman reports whether an open incident means that the agent cannot work, or that clawsup could not say so.
// What concerns one job or one conversation does not.
func StopsDeadman(i record.Incident) bool {
	if i.Code == NotificationMissing.Code {
		return i.OwnedBy(outboxOwner)
	}
	return slices.Contains([]string{
		GatewayDown.Code, GatewayHung.Code, CrashLoop.Code, PortTaken.Code, GatewayNotFound.Code, GatewayStateDamaged.Code,
		TurnsFailing.Code, InboundLost.Code, RepliesFailing.Code, SchedulerStopped.Code, ClawsupStuck.Code, StoreFailed.Code,
	}, i.Code)
}

// ExplainsGateway reports whether an incident is one of those that make the gateway or its agent show as unwell.
func ExplainsGateway(i record.Incident) bool {
	return breaksChat(i) || slices.Contains([]string{RestartFailed.Code, TurnsFailing.Code, ConversationStuck.Code}, i.Code)
}

// breaksChat reports whether the owner's chat commands are unlikely to work while an incident lasts.
func breaksChat(i record.Incident) bool {
	return slices.Contains(GatewayAway, i.Code) || i.Code == RestartFailed.Code && i.Subject == "gateway" ||
		slices.Contains([]string{GatewayNotFound.Code, ChannelDown.Code, InboundLost.Code, RepliesFailing.Code}, i.Code)
}

// saysGatewayIsOut reports whether a message that gets through the gateway would disprove the incident.
func saysGatewayIsOut(i record.Incident) bool {
	out := []string{GatewayDown.Code, GatewayHung.Code, GatewayStopped.Code, PortTaken.Code}
	return i.State == record.IncidentOpen && slices.Contains(out, i.Code)
}

// likelyRoots lists the problems that cause others. Each tends to cause those after it, and any that is not listed.
var likelyRoots = []string{
	StoreFailed.Code, PortTaken.Code, GatewayStateDamaged.Code, RestartFailed.Code, CrashLoop.Code, GatewayHung.Code,
	GatewayDown.Code, GatewayStopped.Code, GatewayNotFound.Code, ChannelDown.Code, TurnsFailing.Code, SchedulerStopped.Code,
	InboundLost.Code, RepliesFailing.Code, RuntimeEmpty.Code, LockStuck.Code,
}

// RootFirst orders incidents so that one which may have caused the others comes first, then by severity, then by age.
func RootFirst(a, b record.Incident) int {
	rank := func(i record.Incident) int {
		if n := slices.Index(likelyRoots, i.Code); n >= 0 {
			return n
		}
		gravestFirst := []record.Severity{record.SeverityError, record.SeverityWarning, record.SeverityInfo}
		return len(likelyRoots) + slices.Index(gravestFirst, i.Severity)
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), a.OpenedAt.Compare(b.OpenedAt))
}
