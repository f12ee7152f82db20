package watch

import (
	"context"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/doctor"
	"github.com/clawsup/clawsup/internal/doctor/finding"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	// A sample reads the whole process table, so it is rare. Only probes faster than one a second hasten it.
	sampleTick      = 30 * time.Second
	probesPerSample = 30
	// sampleLag lets a change of the gateway be dealt with before it is sampled.
	sampleLag = 250 * time.Millisecond
)

// SampleResources is the loop that samples the throttling and the memory of the gateway and the running jobs.
func (m *Monitor) SampleResources(ctx context.Context, h *loop.Heartbeat) error {
	var sampler doctor.Sampler
	for h.Sleep(ctx, sampleLag, nil) {
		status, changed := m.Status.Watch()
		tick := min(sampleTick, probesPerSample*m.Config.Get().Gateway.ProbeInterval.Duration)
		sample, err := sampler.Sample(ctx, status.PID, m.Home.LocksDir())
		m.LogError("sample the processes", err)
		if err == nil {
			m.Resources.Set(sample)
			m.reportResources(ctx, sample, tick)
		}
		h.Sleep(ctx, tick, changed)
	}
	return nil
}

func (m *Monitor) reportResources(ctx context.Context, sample record.Machine, tick time.Duration) {
	cfg := m.Config.Get()
	problem := incident.Throttled
	problem.After = problem.After / sampleTick * tick // as many samples, however often they come
	harm := doctor.HarmfulThrottles(sample, cfg.Doctor)
	throttled := snapshotOf(problem, harm, "")
	// Of a gateway that is away nothing is known: its next process may be just as throttled.
	away := sample.GatewayMemory == 0 && cfg.Gateway.Kind != config.KindNone
	if away || harm[subjectGateway] != "" && m.underPause(ctx) {
		throttled.Withdrawn = []string{subjectGateway}
	}
	m.Incidents.Sync(ctx, throttled)
	if away {
		return
	}
	report := incident.Report{Subject: subjectGateway}
	if sample.Growth != nil && !cfg.Doctor.Silenced(finding.MemoryGrowing, subjectGateway) {
		report.Detail = doctor.ExplainGrowth(*sample.Growth)
	}
	m.reportUnlessPaused(ctx, incident.MemoryGrowing, report.Detail != "", report)
}
