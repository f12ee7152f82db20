package record

import "time"

// Answer is what one health probe got back.
type Answer string

// The answers to a health probe.
const (
	AnswerClosed   Answer = "closed"   // nothing listens on the port
	AnswerSilent   Answer = "silent"   // no answer in time
	AnswerForeign  Answer = "foreign"  // an answer, but not one that this kind of gateway gives
	AnswerStarting Answer = "starting" // the gateway says it is still starting
	AnswerDraining Answer = "draining" // the gateway says it is finishing its work to stop
	AnswerUnready  Answer = "unready"  // a generic server answers with an error
	AnswerDegraded Answer = "degraded" // serving, but something of it is down or suppressed
	AnswerReady    Answer = "ready"
)

// Serving reports whether the gateway takes work, whatever its channels do.
func (a Answer) Serving() bool { return a == AnswerReady || a == AnswerDegraded }

// GatewayDatabase is one of the gateway's SQLite files.
type GatewayDatabase struct {
	// Agent is whose it is. It is empty for the state database, which all agents share.
	Agent string
}

// Health is the result of one probe.
type Health struct {
	Answer Answer
	// Failing names the channels that are down or suppressed.
	Failing []string
	// Suppressed are those of Failing that the gateway's breaker keeps off. It lists a channel that its owner has stopped too.
	Suppressed []string
	// FailedPlugins are those that a reload has left out of action.
	FailedPlugins []string
	// Damaged lists the databases that the gateway has given up on.
	Damaged []GatewayDatabase
	// Uptime restarts from zero with each generation; 0 is unknown.
	Uptime time.Duration
	// Version is the release that the answer names, if it does.
	Version string
	Detail  string // the evidence in a few words, such as "HTTP 503"
}

// Generation identifies one start of the gateway. OpenClaw can restart inside
// one process, so the process alone is not enough.
type Generation struct {
	Process Process `json:"process,omitzero"`
	// Boot is the gateway's own name for this start, when it has one.
	Boot      string    `json:"boot,omitempty"`
	StartedAt time.Time `json:"started_at,omitzero"`
	Version   string    `json:"version,omitempty"`
}

// ChannelState is one of the gateway's chat channels.
type ChannelState struct {
	Name      string `json:"name"`
	Connected bool   `json:"connected"`
	Detail    string `json:"detail,omitempty"`
	// Refused means that the chat service has turned its login down, so that waiting will not connect it.
	Refused bool `json:"refused,omitempty"`
}

// Objection is one reason why the gateway would not start on a config.
type Objection struct {
	// Key is the dotted config key, or the path of a missing program.
	Key     string `json:"key"`
	Message string `json:"message"`
}

// Chat is a place that the gateway can post to.
type Chat struct {
	Channel string `json:"channel"`
	To      string `json:"to"`
	Account string `json:"account,omitempty"`
	Thread  string `json:"thread,omitempty"`
	// Session is the conversation whose transcript gets a copy of each message.
	Session string `json:"session,omitempty"`
}

// Conversation is one of the gateway's sessions.
type Conversation struct {
	Key string
	// Chat is where its replies go. It is zero when the conversation has no chat.
	Chat Chat
	Busy bool // a turn is running
	// Interrupted means that its last turn was cut off, and the gateway may be about to resume it.
	Interrupted bool
}

// Turn is what the gateway's records say about one agent turn.
type Turn struct {
	State TurnState
	Tools []string // the tools it called
	// Silent means that it ended with nothing to say. It is false when unknown.
	Silent bool
	Error  string
}

// TurnState is how far an agent turn got.
type TurnState string

// The states of an agent turn.
const (
	TurnUnknown  TurnState = "unknown" // no record: it never reached the gateway
	TurnQueued   TurnState = "queued"  // accepted, and waiting behind another turn
	TurnLost     TurnState = "lost"    // queued, then dropped by a restart before the model saw it
	TurnStarted  TurnState = "started" // the model has it; it is running, or was cut off
	TurnFinished TurnState = "finished"
	TurnFailed   TurnState = "failed"
)

// Observation is what the service manager, a health probe and the port say of the gateway at one moment.
type Observation struct {
	Service Service
	Health  Health
	// Listener owns the port. It is zero when nothing does, or when we may not see what.
	Listener Process
	// Socket changes whenever the port is opened again. It is empty when unknown.
	Socket string
	// ForeignListener gives the name and pid of a listener that is not the gateway.
	ForeignListener string
}
