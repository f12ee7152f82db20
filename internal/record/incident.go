package record

import (
	"fmt"
	"strings"
	"time"
)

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
	Title    string        `json:"title"`           // what happened to what
	Cause    Cause         `json:"cause,omitempty"` // that of the run behind it
	Detail   string        `json:"detail,omitempty"`
	Action   string        `json:"action,omitempty"` // what clawsup did
	Fix      string        `json:"fix"`
	Evidence string        `json:"evidence,omitempty"`
	// RunID names the run behind it, if there is one, and RunAt is when that was due or began.
	RunID string    `json:"run_id,omitempty"`
	RunAt time.Time `json:"run_at,omitzero"`
	// OpenedAt is when the problem began, which may be before it was reported.
	OpenedAt   time.Time `json:"opened_at"`
	ResolvedAt time.Time `json:"resolved_at,omitzero"`
	// Recurrences counts how often it came back soon after it had ended.
	Recurrences int `json:"recurrences,omitempty"`
	// AcknowledgedAt is set while the owner has said that they have seen it. AcknowledgedUntil is zero if they set no limit.
	AcknowledgedAt    time.Time `json:"acknowledged_at,omitzero"`
	AcknowledgedUntil time.Time `json:"acknowledged_until,omitzero"`

	Track IncidentTrack `json:"-"`
}

// IncidentTrack is what keeps an incident to one alert, across daemon restarts.
type IncidentTrack struct {
	// Owner keeps apart the incidents of two reporters that have one code and one subject. It is mostly empty.
	Owner string    `json:"owner,omitempty"`
	Since time.Time `json:"since"` // the start of the latest occurrence
	// Remark says why its latest alert came, if that was not the first of its cause.
	Remark string `json:"remark,omitempty"`
	// Over is the title of its end, and Resolution is what clawsup did to end it.
	Over       string `json:"over,omitempty"`
	Resolution string `json:"resolution,omitempty"`
	// ReplacedBy is the code under which the same trouble has been reported since.
	ReplacedBy string `json:"replaced_by,omitempty"`
	// Retired means that it ended because the owner did away with its subject.
	Retired bool `json:"retired,omitempty"`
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

// NoteID is the id of the latest message about the incident.
func (i Incident) NoteID() string { return fmt.Sprintf("incident-%s-%d", i.ID, i.Track.NotesSent) }

// IncidentID is the id of the incident that a note is about, or empty.
func (n Note) IncidentID() string {
	rest, about := strings.CutPrefix(n.ID, "incident-")
	if id, _, _ := strings.Cut(rest, "-"); about {
		return id
	}
	return ""
}

// Acknowledged reports whether the owner has dismissed the incident.
func (i Incident) Acknowledged() bool { return !i.AcknowledgedAt.IsZero() }

// OwnedBy reports whether the incident is that reporter's. Records of schema 5 have the owner in Condition.
func (i Incident) OwnedBy(owner string) bool {
	return i.Track.Owner == owner || i.Track.Condition == owner
}

// Settled reports whether nothing more can come of i unless the problem returns.
func (i Incident) Settled() bool { return !i.Present() && !i.Track.NeedsRecoveryNotice }

// Acknowledged is what an acknowledgement has dismissed.
type Acknowledged struct {
	Incidents []Incident `json:"incidents"`
	// Job is set when it was the bad run of a job with no incident.
	Job   string    `json:"job,omitempty"`
	Until time.Time `json:"until,omitzero"`
}
