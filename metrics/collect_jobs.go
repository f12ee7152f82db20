package metrics

import (
	"slices"

	"github.com/clawsup/clawsup/internal/record"
)

// collectJobs sets the gauges of each job, and zeros for its totals.
func (r *registry) collectJobs(jobs []record.JobStatus, counters []record.Counter) {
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
			job.Name = record.NamesakeLabel(job.Name)
		} else if !counted[job.Name] && job.Verdict != "" && job.Schedule == "" {
			job.Name = record.OtherJobs // past the limit on names, as its runs were counted
		}
		r.put("job_info", 1, job.Name, string(job.Source))
		if job.Source == record.SourceGateway {
			r.put(record.SeriesJobFallbacks, 0, job.Name)
		}
		byName[job.Name], counted[job.Name] = merge(byName[job.Name], job), true
	}
	for name := range counted {
		for _, verdict := range record.Verdicts() {
			r.put(record.SeriesJobRuns, 0, name, string(verdict))
		}
		r.put("job_zero_work_total", 0, name)
		r.zeroHistogram(record.SeriesJobDuration, name)
	}
	for name, job := range byName {
		r.put("job_running", truth(job.Running), name)
		r.put("job_last_success_timestamp_seconds", timestamp(job.LastSuccess), name)
		if !job.NextAt.IsZero() {
			r.put("job_next_due_timestamp_seconds", timestamp(job.NextAt), name)
		}
		for _, verdict := range []record.Verdict{record.VerdictZeroWork, record.VerdictFailed, record.VerdictTimeout, record.VerdictMissed} {
			r.put("job_failing", truth(slices.Contains(job.Troubles, verdict)), name, string(verdict))
		}
	}
}

// merge joins the gauges of two jobs that share a label, being past the limit on names.
func merge(a, b record.JobStatus) record.JobStatus {
	a.Running = a.Running || b.Running
	a.Troubles = slices.Concat(a.Troubles, b.Troubles)
	if b.LastSuccess.After(a.LastSuccess) {
		a.LastSuccess = b.LastSuccess
	}
	if a.NextAt.IsZero() || !b.NextAt.IsZero() && b.NextAt.Before(a.NextAt) {
		a.NextAt = b.NextAt
	}
	return a
}
