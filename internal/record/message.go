package record

import "time"

// MessageKind says why a message was sent. Webhooks receive it as "kind".
type MessageKind string

// The kinds of message.
const (
	KindAnnounce MessageKind = "announce" // a restart is about to happen
	KindResume   MessageKind = "resume"   // a restart has ended
	KindApproval MessageKind = "approval" // a restart waits for the owner
	KindAlert    MessageKind = "alert"
	KindRecovery MessageKind = "recovery" // an incident is over
	KindRun      MessageKind = "run"      // a job's result
	KindReply    MessageKind = "reply"    // an agent's own text, which the gateway failed to deliver
	KindAudit    MessageKind = "audit"
	KindTest     MessageKind = "test"
)

// Note is the text of a message, before it is addressed to any destination.
type Note struct {
	// ID is stable: the same event always gives the same id, so queueing it twice sends it once.
	ID        string      `json:"id"`
	Kind      MessageKind `json:"kind"`
	Text      string      `json:"text"`
	CreatedAt time.Time   `json:"created_at"`
}

// Delivery is what became of a message, or of all the copies of a note.
type Delivery string

// The states of a delivery.
const (
	DeliveryNone      Delivery = "none" // there was nothing to send, or there was nobody to tell
	DeliveryPending   Delivery = "pending"
	DeliveryDelivered Delivery = "delivered"
	DeliveryFailed    Delivery = "failed"
)

// Message is a note addressed to one destination, in the outbox.
type Message struct {
	Note
	// Channel is the name of a configured channel, or "gateway".
	Channel string `json:"channel"`
	// Chat is where the gateway posts it. Zero means the owner, who is looked up at each attempt.
	Chat     Chat            `json:"chat,omitzero"`
	Delivery Delivery        `json:"delivery"`
	Attempt  DeliveryAttempt `json:"attempt,omitzero"`
	// Dropped counts the older messages that a full outbox gave up to keep this one.
	Dropped int `json:"dropped,omitempty"`
}

// Outbox sums up the messages that have not been delivered.
type Outbox struct {
	Pending int `json:"pending"`
	Failed  int `json:"failed"`
}
