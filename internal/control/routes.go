package control

import "github.com/clawsup/clawsup/internal/record"

// None is the request or the answer of a call that has none.
type None struct{}

// The daemon's calls.
const (
	Status  Route[None, record.Status]            = "status"
	Changed Route[None, None]                     = "changed"
	Restart Route[RestartRequest, record.Restart] = "restart"
	Approve Route[ApproveRequest, record.Restart] = "approve"
)

// RestartRequest asks for a restart. The answer is its record as first saved, before validation.
type RestartRequest struct {
	record.Request
	// Config is the gateway config to apply. It is nil when the file stays as it is.
	Config []byte `json:"config"`
	// Marked means that the caller's environment has the mark of an agent's command.
	Marked bool `json:"marked"`
}

// ApproveRequest lets a waiting restart go ahead.
type ApproveRequest struct {
	ID     string `json:"id"`
	Marked bool   `json:"marked"`
}
