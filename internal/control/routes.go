package control

import (
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// None is the request or the answer of a call that has none.
type None struct{}

// The daemon's calls.
const (
	Status  Route[None, record.Status]            = "status"
	Restart Route[RestartRequest, record.Restart] = "restart"
	Approve Route[ApproveRequest, record.Restart] = "approve"
	// Change is Restart for an undo or an update, which a daemon that does not know them must not take for a plain restart.
	Change      Route[RestartRequest, record.Restart]          = "change"
	Rehearse    Route[RehearseRequest, record.Rehearsal]       = "rehearse"
	Acknowledge Route[AcknowledgeRequest, record.Acknowledged] = "acknowledge"
	// Chat is called by the gateway's plugin, which may be older than the daemon.
	Chat Route[ChatRequest, ChatReply] = "chat"
	// Changed says that the caller has changed the store.
	Changed Route[None, None] = "changed"
	// Incidents lists the open ones.
	Incidents Route[None, []record.Incident] = "incidents"
	// Flush answers when every message that is due has been tried.
	Flush Route[None, None] = "settle"
	// TestChannels sends a test message by each way, in the daemon's environment.
	TestChannels Route[None, []record.ChannelTest] = "trial"
)

// RestartRequest asks for a restart. The answer is its record as first saved, before validation.
type RestartRequest struct {
	record.Request
	// Config is the gateway config to apply. It is nil when the file stays as it is.
	Config []byte `json:"config"`
	// Marked means that the caller's environment has the mark of an agent's command.
	Marked bool `json:"marked"`
}

// RehearseRequest asks for a rehearsal alone.
type RehearseRequest struct {
	// Config is the main file to rehearse. It is nil for the one on disk.
	Config []byte `json:"config"`
}

// ApproveRequest lets a waiting restart go ahead.
type ApproveRequest struct {
	ID     string `json:"id"`
	Marked bool   `json:"marked"`
}

// AcknowledgeRequest dismisses an incident by its id, or those of a job.
type AcknowledgeRequest struct {
	Target string `json:"target"`
	// For is 0 for no limit.
	For    time.Duration `json:"for"`
	Marked bool          `json:"marked"`
}

// ChatRequest is a /clawsup command, and who the gateway says has sent it.
type ChatRequest struct {
	// Args is what follows /clawsup, as it was typed.
	Args    string `json:"args"`
	Channel string `json:"channel"`
	Sender  string `json:"sender"`
	Account string `json:"account"`
	// FromClient means that it came through the gateway's own API, and not from a chat service.
	FromClient bool `json:"from_client"`
}

// ChatReply is what the gateway posts in answer.
type ChatReply struct {
	Text string `json:"text"`
}
