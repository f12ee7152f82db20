package record

import "time"

// SeriesAudits counts the audits. Its label is "ok" or "failed".
const SeriesAudits = "audits_total"

// Trigger says why an audit was made.
type Trigger string

// The reasons for an audit.
const (
	TriggerScheduled Trigger = "scheduled" // one of audit.times
	TriggerLate      Trigger = "late"      // in place of one that was missed, or failed
	TriggerExtra     Trigger = "extra"     // added because incidents are dense
	TriggerManual    Trigger = "manual"
)

// Checkpoint is an audit that was written.
type Checkpoint struct {
	ID      string    `json:"id"`
	At      time.Time `json:"at"`
	Trigger Trigger   `json:"trigger"`
	// Findings counts what needs the owner, and Headline says so in a line.
	Findings int    `json:"findings"`
	Headline string `json:"headline"`
	Markdown string `json:"markdown_file"`
	JSON     string `json:"json_file"`
}

// AuditState is what the audits remember.
type AuditState struct {
	// Last is the latest success. It is zero before the first.
	Last Checkpoint `json:"last,omitzero"`
	// Since is when a daemon first followed the audit's times.
	Since time.Time `json:"since,omitzero"`
	// Cursor is the moment up to which the schedule's times have been dealt with.
	Cursor   time.Time `json:"cursor,omitzero"`
	Schedule string    `json:"terms,omitempty"`
	// Reviews counts the reviewer's starts on ReviewDay.
	ReviewDay string `json:"review_day,omitempty"`
	Reviews   int    `json:"reviews,omitempty"`
}

// IncidentStart is the start of an incident, as the audit's cadence weighs it.
type IncidentStart struct {
	At       time.Time
	Severity Severity
	Open     bool // it still lasts
}

// AuditStatus is the audit's share of the status.
type AuditStatus struct {
	// Last is the latest success. It is zero before the first.
	Last Checkpoint `json:"last,omitzero"`
	// NextAt is zero when no audit is planned. Why gives the reason either way.
	NextAt  time.Time `json:"next_at,omitzero"`
	Why     string    `json:"why"`
	Density float64   `json:"incident_density"`
}
