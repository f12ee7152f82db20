// Package audit writes checkpoints: one page that says what really happened
// since the evening before. It reads the records and looks at the evidence on
// disk again, and changes neither.
package audit

import (
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// SchemaVersion rises when a field of Report goes, or changes its meaning. Adding one leaves it as it is.
const SchemaVersion = 1

// Report is one checkpoint. The JSON file is this, and the Markdown and the summary are made from it.
type Report struct {
	SchemaVersion int `json:"schema_version"`
	// The checkpoint covers the time from From to At.
	ID      string         `json:"id"`
	At      time.Time      `json:"at"`
	From    time.Time      `json:"from"`
	Trigger record.Trigger `json:"trigger"`
	Host    string         `json:"host"`
	Profile string         `json:"profile,omitempty"`

	// Findings are what needs the owner, gravest first.
	Findings []Finding `json:"findings"`
	// Previous is the time of the checkpoint that Changes compares with. It is zero when there is none.
	Previous time.Time `json:"previous_at,omitzero"`
	Changes  []Change  `json:"changes"`

	Gateway   *Gateway          `json:"gateway,omitempty"`
	Verdicts  Tally             `json:"verdicts"`
	Jobs      []Job             `json:"jobs"`
	Restarts  []Restart         `json:"restarts"`
	Incidents []record.Incident `json:"incidents"`
	Models    []Model           `json:"models"`
	Outbox    record.Outbox     `json:"outbox"`
	Doctor    []record.Finding  `json:"doctor"`
	Review    *Review           `json:"review,omitempty"`

	MarkdownFile string `json:"markdown_file"`
	JSONFile     string `json:"json_file"`

	newRuns Tally // the runs that have ended since Previous
	// retired names the jobs that the owner has retired, which a report leaves out.
	retired []string
}

// Origin says who noticed a finding.
type Origin string

// The origins of findings.
const (
	OriginIncident Origin = "incident"
	OriginAudit    Origin = "audit"
	OriginDoctor   Origin = "doctor"
)

// Finding is one thing that needs the owner.
type Finding struct {
	Code     string          `json:"code"`
	Severity record.Severity `json:"severity"`
	Subject  string          `json:"subject"`
	Message  string          `json:"message"`
	Fix      string          `json:"fix"`
	Origin   Origin          `json:"origin"`
	// New means that the previous checkpoint did not have it.
	New bool `json:"new"`
}

// ChangeKind names one way in which a checkpoint can differ from the one before.
type ChangeKind string

// The kinds of change.
const (
	ChangeFinding  ChangeKind = "finding"
	ChangeIncident ChangeKind = "incident"
	ChangeRestart  ChangeKind = "restart"
	ChangeGateway  ChangeKind = "gateway"
	ChangeJob      ChangeKind = "job"
	ChangeRuns     ChangeKind = "runs"
)

// Change is one difference from the previous checkpoint.
type Change struct {
	Kind ChangeKind `json:"kind"`
	Text string     `json:"text"`
}

// Gateway is how the gateway stands, and how it spent the time that is covered.
type Gateway struct {
	State   record.GatewayState `json:"state"`
	Version string              `json:"version,omitempty"`
	// Agent is left out for a gateway that is not OpenClaw.
	Agent *record.AgentStatus `json:"agent,omitempty"`
	// ConfigHash is the SHA-256 of its config file, if that can be read.
	ConfigHash string `json:"config_hash,omitempty"`
	// Uptime is the share of the watched time in which it took work. It is nil if none was watched.
	Uptime           *float64                        `json:"uptime"`
	Seconds          map[record.GatewayState]float64 `json:"seconds"`
	UnwatchedSeconds float64                         `json:"unwatched_seconds"`
}

// Tally counts runs by their verdict.
type Tally map[record.Verdict]int

// Job is one job's runs in the time that is covered.
type Job struct {
	Name     string        `json:"name"`
	Source   record.Source `json:"source"`
	Schedule string        `json:"schedule,omitempty"`
	NextAt   time.Time     `json:"next_at,omitzero"`
	// UsualSeconds is the median of its recent runs that were ok.
	UsualSeconds float64 `json:"usual_seconds,omitempty"`

	// The counts take in every run, listed or not.
	Verdicts   Tally                   `json:"verdicts"`
	Deliveries map[record.Delivery]int `json:"deliveries"`
	Unverified int                     `json:"unverified"`
	Vanished   int                     `json:"vanished"`
	// Runs are newest first. Omitted counts the older ones that are not listed.
	Runs    []Run `json:"runs"`
	Omitted int   `json:"omitted"`
}

// Pace says that a run's duration was far from the job's usual.
type Pace string

// The unusual paces.
const (
	PaceSlow Pace = "slow"
	PaceFast Pace = "fast"
)

// Run is one run, or one slot that had none.
type Run struct {
	ID              string          `json:"id"`
	Slot            time.Time       `json:"slot,omitzero"`
	StartedAt       time.Time       `json:"started_at"`
	DurationSeconds float64         `json:"duration_seconds"`
	Pace            Pace            `json:"pace,omitempty"`
	Verdict         record.Verdict  `json:"verdict"`
	Cause           record.Cause    `json:"cause,omitempty"`
	Unverified      bool            `json:"unverified,omitempty"`
	Detail          string          `json:"detail,omitempty"`
	Evidence        []Evidence      `json:"evidence,omitempty"`
	Delivery        record.Delivery `json:"delivery"`
	// Fallback is the model that answered in place of the job's own.
	Fallback string `json:"fallback,omitempty"`
	Tokens   *int   `json:"tokens,omitempty"`
}

// Evidence is one expectation: whether the run met it, and whether its file has since gone.
type Evidence struct {
	Kind     record.EvidenceKind `json:"kind"`
	Path     string              `json:"path,omitempty"`
	Met      bool                `json:"met"`
	Vanished bool                `json:"vanished,omitempty"`
}

// Restart is one guarded restart or recovery, with what was seen of the gateway that came up.
type Restart struct {
	ID        string              `json:"id"`
	Task      string              `json:"task"`
	State     record.RestartState `json:"state"`
	Recovery  bool                `json:"recovery"`
	Reason    string              `json:"reason,omitempty"`
	CreatedAt time.Time           `json:"created_at"`
	EndedAt   time.Time           `json:"ended_at,omitzero"`
	Steps     []record.Step       `json:"steps"`
	Evidence  record.Verification `json:"evidence,omitzero"`
	Woken     bool                `json:"woken"`
	Delivered bool                `json:"delivered"`
}

// Model is what one model did for the gateway's own jobs.
type Model struct {
	Name           string `json:"name"`
	Runs           int    `json:"runs"`
	Tokens         int    `json:"tokens"`
	FallbackRuns   int    `json:"fallback_runs"`
	FallbackTokens int    `json:"fallback_tokens"`
	// Uncounted is the number of runs whose tokens the gateway did not give.
	Uncounted int `json:"uncounted_runs"`
}

// ReviewState is what came of asking the reviewer.
type ReviewState string

// The states of a review.
const (
	ReviewUnfinished ReviewState = "unfinished" // it is running, or clawsup ended first
	ReviewAnswered   ReviewState = "answered"
	ReviewSilent     ReviewState = "silent"
	ReviewFailed     ReviewState = "failed"
	ReviewTimeout    ReviewState = "timeout"
	ReviewSkipped    ReviewState = "skipped"
)

// Review is the reviewer's answer. A model wrote Advice, and nothing acts on it.
type Review struct {
	State  ReviewState `json:"state"`
	Detail string      `json:"detail,omitempty"`
	Advice string      `json:"model_written_advice,omitempty"`
}
