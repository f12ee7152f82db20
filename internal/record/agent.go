package record

import "time"

// AbilityState is the verdict on one thing that the agent must be able to do.
type AbilityState string

// The states of an ability. With no evidence it is unknown, and never ok.
const (
	AbilityOK      AbilityState = "ok"
	AbilityFailing AbilityState = "failing"
	AbilityUnknown AbilityState = "unknown"
)

// Ability says whether the agent can do one thing, and how that is known.
type Ability struct {
	State AbilityState `json:"state"`
	// Detail is the evidence, or why there is none.
	Detail string `json:"detail"`
	// At is the time of the evidence. It is left out when there is none.
	At time.Time `json:"at,omitzero"`
}

// AgentStatus says whether the agent behind the gateway works.
type AgentStatus struct {
	// Hears is whether its channels are connected, and their messages reach it.
	Hears Ability `json:"hears"`
	// Thinks is whether its latest turns ended well.
	Thinks Ability `json:"thinks"`
	// Answers is whether its replies are delivered.
	Answers Ability `json:"answers"`
}

// UnknownAgent is the status of an agent of which there is no evidence, for that reason.
func UnknownAgent(reason string) AgentStatus {
	unknown := Ability{State: AbilityUnknown, Detail: reason}
	return AgentStatus{unknown, unknown, unknown}
}

// NamedAbility is an ability with its name, "thinks", and its verb, "think".
type NamedAbility struct {
	Name, Verb string
	Ability
}

// Abilities lists the three, in the order in which a message needs them.
func (a AgentStatus) Abilities() []NamedAbility {
	return []NamedAbility{{"hears", "hear", a.Hears}, {"thinks", "think", a.Thinks}, {"answers", "answer", a.Answers}}
}

// Failing lists the abilities that are failing.
func (a AgentStatus) Failing() (failing []NamedAbility) {
	for _, ability := range a.Abilities() {
		if ability.State == AbilityFailing {
			failing = append(failing, ability)
		}
	}
	return failing
}

// PluginState is one of the gateway's plugins.
type PluginState struct {
	ID string `json:"id"`
	// Error is why it did not load. It is empty for one that did.
	Error string `json:"error,omitempty"`
}

// EndedTurn is one turn of an agent that has ended, in a chat, a heartbeat or a cron job. What the gateway does not say is empty.
type EndedTurn struct {
	At    time.Time `json:"at"`
	Agent string    `json:"agent,omitempty"`
	Model string    `json:"model,omitempty"`
	// Job is the name of the cron job that it ran.
	Job string `json:"job,omitempty"`
	// Error is empty for a turn that ended well.
	Error string `json:"error,omitempty"`
	Cause Cause  `json:"cause,omitempty"`
	// Refused means that trying again will not help, and Cooldown that the gateway did not try, after an earlier refusal.
	Refused  bool `json:"refused,omitempty"`
	Cooldown bool `json:"cooldown,omitempty"`
}

// AgentFaults is what has gone wrong with the agent and has not yet been seen to work again.
// It is stored, because the gateway forgets it at a restart, or at the start of the next turn.
type AgentFaults struct {
	// Turns are the failed ones, oldest first. TurnsFailing means that they are more than a passing fault.
	Turns        []EndedTurn `json:"turns,omitempty"`
	TurnsFailing bool        `json:"turns_failing,omitempty"`
	// TurnsSeenUntil is the end of the newest failed turn that has been counted.
	TurnsSeenUntil time.Time `json:"turns_seen_until,omitzero"`

	// ReplyFailedAt is when a reply was not delivered, on ReplyChannel.
	ReplyFailedAt time.Time `json:"reply_failed_at,omitzero"`
	ReplyChannel  string    `json:"reply_channel,omitempty"`

	// DeadLetters is how many inbound messages the gateway had given up on. InboundLostAt is when that was seen to rise.
	DeadLetters   int       `json:"dead_letters,omitempty"`
	InboundLostAt time.Time `json:"inbound_lost_at,omitzero"`
}
