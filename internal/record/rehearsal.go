package record

// TrialResult is what came of booting a config once, apart from the live gateway. The zero value means that it became ready.
type TrialResult struct {
	// Complaint is the gateway's own reason for giving up.
	Complaint string
	// Doubt says why the trial shows nothing about the config.
	Doubt string
}

// RehearsalVerdict is the outcome of a rehearsal.
type RehearsalVerdict string

// The outcomes of a rehearsal.
const (
	RehearsalPassed  RehearsalVerdict = "passed"
	RehearsalRefused RehearsalVerdict = "refused"
	RehearsalSkipped RehearsalVerdict = "skipped"
)

// Rehearsal is the judgement on one or more trials of a config.
type Rehearsal struct {
	Verdict RehearsalVerdict `json:"verdict"`
	// Detail is why it was refused or skipped.
	Detail string `json:"detail,omitempty"`
}
