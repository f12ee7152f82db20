package metrics

import (
	"runtime"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
)

// collect sets every series of a sample.
func (r *registry) collect(s Sample) {
	r.put("build_info", 1, s.Status.Daemon.Version, runtime.Version())
	r.put("start_time_seconds", timestamp(s.Status.Daemon.StartedAt))
	r.put("store_up", truth(s.Totals != nil))
	r.collectGateway(s.Status.Gateway, s.Status.Machine)
	for _, reason := range record.ThrottleReasons() {
		r.put("process_throttled", float64(s.Status.Machine.ThrottledProcesses(reason)), string(reason))
	}
	r.collectIncidents(s.Status.Incidents) // these outlast a failed store
	if s.Totals == nil {
		return
	}
	r.put("restart_pending", float64(s.Status.RestartsPending))
	r.collectOutbox(s.Status.Outbox, s.Status.Routes)
	r.collectAudit(s.Status.Audit)
	r.zeroTotals()
	r.collectJobs(s.Status.Jobs, s.Totals.Counters)
	r.collectTotals(s.Totals)
}

func (r *registry) collectGateway(g record.GatewayStatus, machine record.Machine) {
	if g.State == "" {
		return // jobs only: zeros would say that a gateway is down
	}
	r.put("gateway_up", truth(g.Up))
	r.put("gateway_ready", truth(g.Ready))
	r.put("gateway_info", 1, g.Kind, g.Version, g.Manager)
	for _, state := range record.GatewayStates() {
		r.put("gateway_state", truth(state == g.State), string(state))
	}
	for _, channel := range g.Channels {
		r.put("gateway_channel_connected", truth(channel.Connected), channel.Name)
	}
	r.put("gateway_memory_bytes", float64(machine.GatewayMemory))
	r.put("gateway_cpu_seconds_total", machine.GatewayCPU)
}

func (r *registry) collectIncidents(incidents []record.Incident) {
	open := map[string]float64{}
	for _, problem := range incident.Catalogue() {
		open[problem.Code] = 0
	}
	for _, i := range incidents {
		open[i.Code]++
	}
	for code, n := range open {
		r.put("incidents_open", n, code)
	}
}

func (r *registry) collectOutbox(outbox record.Outbox, routes record.Routes) {
	r.put("notifications_pending", float64(outbox.Pending))
	r.put("notifications_failed", float64(outbox.Failed))
	channels := slices.Clone(routes.Channels)
	if len(routes.Chats) > 0 {
		channels = append(channels, record.GatewayChannel)
	}
	for _, channel := range channels {
		r.put("notification_attempts_total", 0, channel, string(record.DeliveryDelivered))
		r.put("notification_attempts_total", 0, channel, string(record.DeliveryFailed))
	}
}

func (r *registry) collectAudit(audit record.AuditStatus) {
	r.put("audits_total", 0, "ok")
	r.put("audits_total", 0, "failed")
	r.put("audit_last_success_timestamp_seconds", timestamp(audit.Last.At))
	r.put("audit_findings", float64(audit.Last.Findings))
	if !audit.NextAt.IsZero() {
		r.put("audit_next_due_timestamp_seconds", timestamp(audit.NextAt))
	}
}

// zeroTotals makes series exist before their first event, which increase() would otherwise miss.
func (r *registry) zeroTotals() {
	for _, state := range record.RestartEnds() {
		r.put("restarts_total", 0, string(state))
		r.put("recoveries_total", 0, string(state))
	}
	r.zeroHistogram("restart_duration_seconds")
	for _, step := range record.StepNames() {
		r.zeroHistogram("restart_step_duration_seconds", string(step))
	}
	for _, problem := range incident.Catalogue() {
		r.put("incidents_total", 0, problem.Code)
	}
}

func (r *registry) zeroHistogram(name string, labels ...string) {
	r.putHistogram(record.Histogram{Series: record.NewSeries(name, labels...)})
}

// collectTotals replaces zeros with what is stored. It passes over what another release stored and this one does not know.
func (r *registry) collectTotals(totals *Totals) {
	for _, c := range totals.Counters {
		if f := r.byName[c.Name]; f != nil && f.kind == counter {
			r.put(c.Name, c.Value, c.Labels[:len(f.labels)]...)
		}
		if c.Name == record.SeriesJobRuns && c.Labels[1] == string(record.VerdictZeroWork) {
			r.put("job_zero_work_total", c.Value, c.Labels[0])
		}
	}
	for _, h := range totals.Histograms {
		if f := r.byName[h.Name]; f != nil && f.kind == histogram {
			r.putHistogram(h)
		}
	}
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// timestamp is t in Unix seconds, and 0 for the zero time.
func timestamp(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return float64(t.Unix())
}
