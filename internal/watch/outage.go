package watch

import (
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

const (
	// A gateway that its manager is bringing back is reported when it is back, so that a
	// crash loop gets its own alert and no other. These are the longest that this waits.
	absentAlertDelay   = 10 * time.Second
	startingAlertDelay = time.Minute
)

type outageKind int

const (
	noOutage outageKind = iota
	gatewayDown
	gatewayHung
	portTaken
)

// outage is one stretch without a gateway. Its latest cause names its one incident.
type outage struct {
	kind   outageKind
	since  time.Time
	detail string
	// deaths counts the crashes and failed recoveries since the gateway last hung or found its port taken.
	deaths int
	// acted means that clawsup has tried to recover it, and over that it has just ended.
	acted, over bool
}

// begin starts an outage, or changes the cause of one. A process that is gone is no new cause: a hang and a taken port both end so.
func (o *outage) begin(kind outageKind, at time.Time, detail string) {
	switch {
	case o.kind == noOutage:
		*o = outage{kind: kind, since: at, detail: detail}
	case kind != gatewayDown:
		o.kind, o.detail, o.deaths = kind, detail, 0
	}
}

// noteDeath counts a crash or a failed recovery.
func (o *outage) noteDeath(at time.Time, detail string) {
	o.begin(gatewayDown, at, detail)
	o.deaths++
	if o.kind != gatewayDown && o.keepsDying() {
		o.kind, o.detail = gatewayDown, detail
	}
}

// keepsDying reports whether no hang or taken port can explain the deaths. The first may be the last effect of one.
func (o *outage) keepsDying() bool { return o.deaths > 1 }

// outageIsIncident reports whether the outage is serious enough, or has lasted long enough, to be reported.
func (m machine) outageIsIncident(now time.Time) bool {
	o, lasted := m.outage, now.Sub(m.outage.since)
	return o.kind != noOutage && (o.kind != gatewayDown || o.acted || o.over ||
		lasted >= startingAlertDelay || m.state == record.GatewayDown && now.Sub(m.since) >= absentAlertDelay)
}
