package doctor

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/doctor/finding"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/probes"
)

// Sampler takes the daemon's samples of the gateway and the running jobs. Its
// zero value is ready. It is not safe for concurrent use.
type Sampler struct {
	throttling probes.Throttling
	memory     memoryTrend
}

// Sample looks at the gateway, whose pid may be 0, and at the holders of the locks in a folder.
func (s *Sampler) Sample(ctx context.Context, gateway int, locks string) (record.Machine, error) {
	m := record.Machine{SampledAt: time.Now()}
	holders, err := ancestry.Holders(locks)
	if err != nil || gateway == 0 && len(holders) == 0 {
		return m, err
	}
	table, err := ancestry.Snapshot()
	if err != nil {
		return m, err
	}
	m.Throttled = throttledIn(ctx, &s.throttling, table, gateway, holders)
	if info, err := ancestry.Describe(gateway); err == nil {
		m.GatewayMemory, m.GatewayCPU = info.RSS, info.CPU.Seconds()
		m.Growth = s.memory.add(info.Process, m.SampledAt, info.RSS)
	}
	return m, nil
}

// Harm returns, for the gateway and for each job, the throttles in m that
// deserve an incident. The words hold no count, so they last as long as the throttle.
func Harm(m record.Machine, accepted config.Doctor) map[string]string {
	harm := map[string]string{}
	for _, t := range m.Throttled {
		if subject := cmp.Or(t.Job, "gateway"); t.Harmful && !accepted.Silenced(finding.ForThrottle(t.Reason), subject) {
			limit := strings.TrimSpace(string(t.Reason) + " " + t.Value)
			harm[subject] = strings.TrimSpace(fmt.Sprintf("%s It is slowed by %s, which comes from %s.", harm[subject], limit, t.Source))
		}
	}
	return harm
}
