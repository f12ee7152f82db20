package supervisor

import (
	"context"
	"maps"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/doctor"
	"github.com/clawsup/clawsup/internal/doctor/finding"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	// A sample reads the whole process table, so it is rare. Only probes faster than one a second hasten it.
	sampleTick      = 30 * time.Second
	probesPerSample = 30
	// sampleLag lets a change of the gateway be dealt with before it is sampled.
	sampleLag = 250 * time.Millisecond
)

// machineWatch samples the throttling and the memory of the gateway and the running jobs.
type machineWatch struct {
	*daemon
	sampler doctor.Sampler
	latest  *latest[record.Machine]
	// throttled has the subjects that may have an incident.
	throttled map[string]string
}

func (d *daemon) machinePart() part {
	w := &machineWatch{daemon: d, latest: newLatest(record.Machine{}), throttled: map[string]string{}}
	return part{loops: []loop{{"machine", w.run}}, report: func(_ context.Context, status *record.Status) error {
		status.Machine = w.latest.get()
		return nil
	}}
}

func (w *machineWatch) run(ctx context.Context, h *heartbeat) error {
	earlier, err := w.store.UnsettledIncidents(ctx)
	w.fault("read the earlier incidents", err)
	for _, i := range earlier {
		if i.Code == incident.Throttled.Code {
			w.throttled[i.Subject] = i.Detail
		}
	}
	for h.rest(ctx, sampleLag, nil) {
		seen, changed := w.seen.watch()
		tick := min(sampleTick, probesPerSample*w.config.get().Gateway.ProbeInterval.Duration)
		sample, err := w.sampler.Sample(ctx, seen.PID, w.Home.Locks())
		if w.fault("sample the processes", err); err == nil {
			w.latest.set(sample)
			w.judge(ctx, sample, tick)
		}
		h.rest(ctx, tick, changed)
	}
	return nil
}

func (w *machineWatch) judge(ctx context.Context, sample record.Machine, tick time.Duration) {
	const gateway = "gateway"
	cfg := w.config.get()
	// Of a gateway that is away nothing is known: its next process may be just as throttled.
	away := sample.GatewayMemory == 0 && cfg.Gateway.Kind != config.KindNone
	problem := incident.Throttled
	problem.After = problem.After / sampleTick * tick // as many samples, however often they come
	harm := doctor.Harm(sample, cfg.Doctor)
	maps.Copy(w.throttled, harm)
	for subject := range w.throttled {
		if subject == gateway && (away || harm[subject] != "" && w.paused(ctx)) {
			w.reporter.Withdraw(ctx, problem, subject)
			continue
		}
		w.report(ctx, problem, harm[subject] != "", incident.Report{Subject: subject, Detail: harm[subject]})
		if harm[subject] == "" {
			delete(w.throttled, subject)
		}
	}
	if away {
		return
	}
	report := incident.Report{Subject: gateway}
	if sample.Growth != nil && !cfg.Doctor.Silenced(finding.MemoryGrowing, gateway) {
		report.Detail = doctor.ExplainGrowth(*sample.Growth)
	}
	w.reportUnlessPaused(ctx, incident.MemoryGrowing, report.Detail != "", report)
}
