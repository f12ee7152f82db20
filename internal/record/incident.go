package record

import "time"

// IncidentState is whether an incident still lasts.
type IncidentState string

// The states of an incident.
const (
	// IncidentSuspected is within its delay, or hidden by another. It is never listed.
	IncidentSuspected IncidentState = "suspected"
	IncidentOpen      IncidentState = "open"
	IncidentResolved  IncidentState = "resolved"
)

// Incident is one problem with one subject, from its start to its end.
type Incident struct {
	ID       string        `json:"id"`
	Code     string        `json:"code"`
	Subject  string        `json:"subject"`
	State    IncidentState `json:"state"`
	Severity Severity      `json:"severity"`
	Title    string        `json:"title"` // the problem in a few words
	Detail   string        `json:"detail,omitempty"`
	Action   string        `json:"action,omitempty"` // what clawsup did
	Fix      string        `json:"fix"`
	Evidence string        `json:"evidence,omitempty"`
	// OpenedAt is when the problem began, which may be before it was reported.
	OpenedAt   time.Time `json:"opened_at"`
	ResolvedAt time.Time `json:"resolved_at,omitzero"`
	// Recurrences counts how often it came back soon after it had ended.
	Recurrences int `json:"recurrences,omitempty"`

	Track IncidentTrack `json:"-"`
}

// IncidentTrack is what keeps an incident to one alert, across daemon restarts.
type IncidentTrack struct {
	// Owner keeps apart the incidents of two reporters that have one code and one subject. It is mostly empty.
	Owner string    `json:"owner,omitempty"`
	Since time.Time `json:"since"` // the start of the latest occurrence
	// DueAt is when the occurrence opens the incident. It is zero once it has, or when it is over.
	DueAt    time.Time     `json:"due_at,omitzero"`
	Delay    time.Duration `json:"delay,omitempty"`
	HiddenBy []string      `json:"hidden_by,omitempty"`
	Hidden   bool          `json:"hidden,omitempty"`
	// Condition is the reporter's name for the problem's present state.
	Condition         string   `json:"condition,omitempty"`
	AlertedConditions []string `json:"told,omitempty"`  // the conditions that have had their alert
	NotesSent         int      `json:"notes,omitempty"` // how many were sent; it numbers their ids
	// NeedsRecoveryNotice means that the last message about it was an alert, so its end must be announced too.
	NeedsRecoveryNotice bool `json:"owed,omitempty"`
	// NoticeAt is the earliest time for that notice, and Remaining is what it must say is still wrong.
	NoticeAt  time.Time `json:"notice_at,omitzero"`
	Remaining string    `json:"remaining,omitempty"`
	// SkipDestination is a destination that gets no alert, because it is itself the problem.
	SkipDestination string `json:"avoid,omitempty"`
}

// Present reports whether the problem is there now, shown or not.
func (i Incident) Present() bool { return i.State == IncidentOpen || !i.Track.DueAt.IsZero() }

// OwnedBy reports whether the incident is that reporter's. Records of schema 5 have the owner in Condition.
func (i Incident) OwnedBy(owner string) bool {
	return i.Track.Owner == owner || i.Track.Condition == owner
}

// Settled reports whether nothing more can come of i unless the problem returns.
func (i Incident) Settled() bool { return !i.Present() && !i.Track.NeedsRecoveryNotice }
