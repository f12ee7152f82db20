package metrics

import (
	"runtime"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
)

// collect sets every series of a sample.
func (e *Exporter) collect(s Sample) {
	e.set("build_info", 1, s.Status.Daemon.Version, runtime.Version())
	e.set("start_time_seconds", timestamp(s.Status.Daemon.StartedAt))
	e.set("store_up", oneIf(s.Totals != nil))
	e.collectGateway(s.Status.Gateway, s.Status.Machine)
	e.collectAgent(s.Status.Agent)
	for _, reason := range record.ThrottleReasons() {
		e.set("process_throttled", float64(s.Status.Machine.ThrottledProcesses(reason)), string(reason))
	}
	e.collectIncidents(s.Status.Incidents) // these outlast a failed store
	if s.Totals == nil {
		return
	}
	e.set("restart_pending", float64(s.Status.RestartsPending))
	e.collectOutbox(s.Status.Outbox, s.Status.Routes)
	e.collectAudit(s.Status.Audit)
	e.zeroTotals()
	if s.Status.Gateway.ShowsAgent() {
		e.set("agent_tokens_total", 0)
	}
	e.collectJobs(s.Status.Jobs, s.Totals.Counters)
	e.collectTotals(s.Totals)
}

func (e *Exporter) collectGateway(g record.GatewayStatus, machine record.Machine) {
	if g.State == "" {
		return // jobs only: zeros would say that a gateway is down
	}
	e.set("gateway_up", oneIf(g.Up))
	e.set("gateway_ready", oneIf(g.Ready))
	e.set("gateway_info", 1, g.Kind, g.Version, g.Manager)
	for _, state := range record.GatewayStates() {
		e.set("gateway_state", oneIf(state == g.State), string(state))
	}
	for _, channel := range g.Channels {
		e.set("gateway_channel_connected", oneIf(channel.Connected), channel.Name)
	}
	e.set("gateway_memory_bytes", float64(machine.GatewayMemory))
	e.set("gateway_cpu_seconds_total", machine.GatewayCPU)
}

func (e *Exporter) collectAgent(agent record.AgentStatus) {
	for _, ability := range agent.Abilities() {
		if ability.State == record.AbilityOK || ability.State == record.AbilityFailing {
			e.set("agent_ok", oneIf(ability.State == record.AbilityOK), ability.Name)
		}
	}
}

func (e *Exporter) collectIncidents(incidents []record.Incident) {
	open := map[string]float64{}
	for _, problem := range incident.Catalogue() {
		open[problem.Code] = 0
	}
	for _, i := range incidents {
		open[i.Code]++
	}
	for code, n := range open {
		e.set("incidents_open", n, code)
	}
}

func (e *Exporter) collectOutbox(outbox record.Outbox, routes record.Routes) {
	e.set("notifications_pending", float64(outbox.Pending))
	e.set("notifications_failed", float64(outbox.Failed))
	channels := slices.Clone(routes.Channels)
	if len(routes.Chats) > 0 {
		channels = append(channels, record.GatewayChannel)
	}
	for _, channel := range channels {
		e.set("notification_attempts_total", 0, channel, string(record.DeliveryDelivered))
		e.set("notification_attempts_total", 0, channel, string(record.DeliveryFailed))
	}
}

func (e *Exporter) collectAudit(audit record.AuditStatus) {
	e.set("audits_total", 0, "ok")
	e.set("audits_total", 0, "failed")
	e.set("audit_last_success_timestamp_seconds", timestamp(audit.Last.At))
	e.set("audit_findings", float64(audit.Last.Findings))
	if !audit.NextAt.IsZero() {
		e.set("audit_next_due_timestamp_seconds", timestamp(audit.NextAt))
	}
}

// collectJobs sets the gauges of each job, and zeros for its totals.
func (e *Exporter) collectJobs(jobs []record.JobStatus, counters []record.Counter) {
	counted := map[string]bool{}
	for _, c := range counters {
		if c.Name == record.SeriesJobRuns {
			counted[c.Labels[0]] = true
		}
	}
	own := map[string]bool{}
	for _, job := range jobs {
		own[job.Name] = own[job.Name] || job.Source == record.SourceClawsup
	}
	byName := map[string]record.JobStatus{}
	for _, job := range jobs {
		if job.Source == record.SourceGateway && own[job.Name] {
			job.Name = record.GatewayJobLabel(job.Name)
		} else if !counted[job.Name] && job.Verdict != "" && job.Schedule == "" {
			job.Name = record.OtherJobs // past the limit on names, as its runs were counted
		}
		e.set("job_info", 1, job.Name, string(job.Source))
		if job.Source == record.SourceGateway {
			e.set(record.SeriesJobFallbacks, 0, job.Name)
		}
		byName[job.Name], counted[job.Name] = mergeJobs(byName[job.Name], job), true
	}
	for name := range counted {
		for _, verdict := range record.Verdicts() {
			e.set(record.SeriesJobRuns, 0, name, string(verdict))
		}
		e.set("job_zero_work_total", 0, name)
		e.zeroHistogram(record.SeriesJobDuration, name)
	}
	for name, job := range byName {
		e.collectJobGauges(name, job)
	}
}

func (e *Exporter) collectJobGauges(name string, job record.JobStatus) {
	e.set("job_running", oneIf(job.Running), name)
	e.set("job_last_success_timestamp_seconds", timestamp(job.LastSuccess), name)
	if !job.NextAt.IsZero() {
		e.set("job_next_due_timestamp_seconds", timestamp(job.NextAt), name)
	}
	for _, verdict := range []record.Verdict{record.VerdictZeroWork, record.VerdictFailed, record.VerdictTimeout, record.VerdictMissed} {
		e.set("job_failing", oneIf(slices.Contains(job.BadVerdicts, verdict)), name, string(verdict))
	}
}

// mergeJobs joins the gauges of two jobs that share a label, being past the limit on names.
func mergeJobs(a, b record.JobStatus) record.JobStatus {
	a.Running = a.Running || b.Running
	a.BadVerdicts = slices.Concat(a.BadVerdicts, b.BadVerdicts)
	if b.LastSuccess.After(a.LastSuccess) {
		a.LastSuccess = b.LastSuccess
	}
	if a.NextAt.IsZero() || !b.NextAt.IsZero() && b.NextAt.Before(a.NextAt) {
		a.NextAt = b.NextAt
	}
	return a
}

// zeroTotals makes series exist before their first event, which increase() would otherwise miss.
func (e *Exporter) zeroTotals() {
	for _, state := range record.RestartEndStates() {
		e.set("restarts_total", 0, string(state))
		e.set("recoveries_total", 0, string(state))
	}
	e.zeroHistogram("restart_duration_seconds")
	for _, step := range record.StepNames() {
		e.zeroHistogram("restart_step_duration_seconds", string(step))
	}
	for _, problem := range incident.Catalogue() {
		e.set("incidents_total", 0, problem.Code)
	}
}

func (e *Exporter) zeroHistogram(name string, labels ...string) {
	e.setHistogram(record.Histogram{Series: record.NewSeries(name, labels...)})
}

// collectTotals replaces zeros with what is stored. It skips what another release stored and this one does not know.
func (e *Exporter) collectTotals(totals *Totals) {
	for _, c := range totals.Counters {
		if f := e.byName[c.Name]; f != nil && f.kind == counter {
			e.set(c.Name, c.Value, c.Labels[:len(f.labels)]...)
		}
		if c.Name == record.SeriesJobRuns && c.Labels[1] == string(record.VerdictZeroWork) {
			e.set("job_zero_work_total", c.Value, c.Labels[0])
		}
	}
	for _, h := range totals.Histograms {
		if f := e.byName[h.Name]; f != nil && f.kind == histogram {
			e.setHistogram(h)
		}
	}
}

func oneIf(b bool) float64 {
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
