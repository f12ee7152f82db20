package metrics

import "github.com/clawsup/clawsup/internal/record"

// kind is a metric's TYPE.
type kind string

const (
	counter   kind = "counter"
	gauge     kind = "gauge"
	histogram kind = "histogram"
)

// metric declares one family of series. Its name has no prefix.
type metric struct {
	name   string
	kind   kind
	labels []string
	help   string
}

// catalogue lists every metric in the order of the page. A test holds docs/metrics.md to it.
func catalogue() []metric {
	by := func(labels ...string) []string { return labels }
	return []metric{
		{"build_info", gauge, by("version", "goversion"), "Always 1. The labels say which clawsup this is."},
		{"start_time_seconds", gauge, nil, "When the daemon started."},
		{"store_up", gauge, nil, "1 if the store can be read. At 0 the stored counters and histograms are left out."},

		{"gateway_up", gauge, nil, "1 if the gateway answers at all."},
		{"gateway_ready", gauge, nil, "1 if the gateway takes work."},
		{"gateway_state", gauge, by("state"), "1 for the state that the gateway is in, and 0 for the others."},
		{"gateway_info", gauge, by("kind", "version", "manager"), "Always 1. The labels say which gateway is watched."},
		{"gateway_channel_connected", gauge, by("channel"), "1 if this chat channel of the gateway is connected."},
		{"gateway_memory_bytes", gauge, nil, "Resident memory of the gateway's own process."},
		{"gateway_cpu_seconds_total", counter, nil, "CPU time of the gateway's own process. It starts again with each process."},
		{"process_throttled", gauge, by("reason"), "Processes of the gateway and of running jobs that are throttled for this reason."},

		{"agent_ok", gauge, by("ability"), "1 if the agent hears, thinks or answers, and 0 if it cannot. It is absent while unknown."},
		{"agent_tokens_total", counter, nil, "Tokens spent by all of the agent's turns: chats, heartbeats and cron jobs."},

		{"restarts_total", counter, by("state"), "Requested restarts, by the state that they ended in."},
		{"recoveries_total", counter, by("state"), "Restarts that the watch began by itself, by the state that they ended in."},
		{"restart_pending", gauge, nil, "Restarts that have not ended, those awaiting approval included."},
		{"restart_duration_seconds", histogram, nil, "How long restarts took."},
		{"restart_step_duration_seconds", histogram, by("step"), "How long each step of a restart took."},

		{"job_info", gauge, by("job_name", "source"),
			"Always 1. The source is clawsup, or gateway for one of the gateway's own cron jobs."},
		{record.SeriesJobRuns, counter, by("job_name", "verdict"), "Finished runs and missed slots, by verdict."},
		{"job_zero_work_total", counter, by("job_name"), "Runs that claimed success without evidence, or impossibly fast."},
		{"job_failing", gauge, by("job_name", "verdict"), "1 if a run got this bad verdict and no good run has followed."},
		{"job_running", gauge, by("job_name"), "1 while a run is under way."},
		{record.SeriesJobDuration, histogram, by("job_name"), "How long runs took."},
		{"job_last_success_timestamp_seconds", gauge, by("job_name"), "When the latest ok run ended, or 0 before the first."},
		{"job_next_due_timestamp_seconds", gauge, by("job_name"), "When a job with a schedule is next due."},
		{record.SeriesJobFallbacks, counter, by("job_name"),
			"Runs of the gateway's cron jobs that another model answered than the one that was set."},
		{record.SeriesJobTokens, counter, by("job_name", "model"), "Tokens spent by the gateway's cron jobs, by the model that answered."},

		{"incidents_open", gauge, by("code"), "Open incidents."},
		{"incidents_total", counter, by("code"), "Incidents opened."},
		{"notifications_pending", gauge, nil, "Messages that wait in the outbox."},
		{"notifications_failed", gauge, nil, "Messages of the last seven days that were given up."},
		{"notification_attempts_total", counter, by("channel", "result"), "Attempts to send a message. The result is delivered or failed."},

		{"audits_total", counter, by("result"), "Audits. The result is ok or failed."},
		{"audit_last_success_timestamp_seconds", gauge, nil, "When the latest audit was written, or 0 before the first."},
		{"audit_next_due_timestamp_seconds", gauge, nil, "When the next audit is due, if one is planned."},
		{"audit_findings", gauge, nil, "Things in the latest audit that need the owner."},
	}
}
