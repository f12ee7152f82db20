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

// outage is one stretch without a gateway. Its first cause names its one incident.
type outage struct {
	kind   outageKind
	since  time.Time
	detail string
	// acted means that clawsup has tried to recover it, and over that it has just ended.
	acted, over bool
}

func (o *outage) begin(kind outageKind, at time.Time, detail string) {
	switch {
	case o.kind == noOutage:
		*o = outage{kind: kind, since: at, detail: detail}
	case kind == portTaken: // which is what the owner must mend
		o.kind, o.detail = kind, detail
	}
}

// outageIsIncident reports whether the outage is serious enough, or has lasted long enough, to be reported.
func (m machine) outageIsIncident(now time.Time) bool {
	o, lasted := m.outage, now.Sub(m.outage.since)
	return o.kind != noOutage && (o.kind != gatewayDown || o.acted || o.over ||
		lasted >= startingAlertDelay || m.state == record.GatewayDown && lasted >= absentAlertDelay)
}
