package record

import (
	"cmp"
	"strings"
	"time"
)

// GatewayChannel is the Channel of a message that goes through the gateway.
const GatewayChannel = "gateway"

// DeliveryAttempt is what is known of the tries to send one message.
type DeliveryAttempt struct {
	At       time.Time `json:"at,omitzero"` // the latest
	Failures int       `json:"failures,omitempty"`
	Answer   string    `json:"answer,omitempty"`
	RetryAt  time.Time `json:"retry_at,omitzero"`
	// Chat is where the gateway has been asked to post it. Once it is set, the message may have arrived.
	Chat Chat `json:"chat,omitzero"`
	// HeldUntil is how long the gateway may still deliver it by itself, so that a resend could make two.
	HeldUntil time.Time `json:"held_until,omitzero"`
	// PartsSent counts the parts of a long text that have arrived.
	PartsSent int `json:"parts_sent,omitempty"`
	// Merged has the ids of the later messages that went into the digest which was sent in this one's place.
	Merged []string `json:"merged,omitempty"`
	// GatewayBackAt is since when the gateway has answered, while the message says that it is out of service.
	GatewayBackAt time.Time `json:"gateway_back_at,omitzero"`
}

// DeliveryFailure is a place that has refused a message, or failed it past the quick
// retries, and has taken none since.
type DeliveryFailure struct {
	Place   string `json:"place"`
	Channel string `json:"channel"`
	// Destination is the queue that the message waited in. A stored failure may lack it.
	Destination string    `json:"destination,omitempty"`
	Since       time.Time `json:"since"`
	At          time.Time `json:"at"` // the latest attempt
	Answer      string    `json:"answer"`
	Refused     bool      `json:"refused,omitempty"`
}

// Destination names the queue that m waits in: a channel, one chat through
// the gateway, or "gateway" for the owner.
func (m Message) Destination() string {
	if m.Chat.To == "" {
		return m.Channel
	}
	return m.Channel + " " + m.Chat.Place()
}

// Place is where m is or was going, with the owner's chat spelled out once it is known.
func (m Message) Place() string {
	m.Chat = cmp.Or(m.Attempt.Chat, m.Chat)
	return m.Destination()
}

// Place spells c the same way however the gateway spelled it: "telegram:4242".
func (c Chat) Place() string {
	place := c.Channel + ":" + strings.TrimPrefix(c.To, c.Channel+":")
	if c.Thread != "" {
		place += " thread " + c.Thread
	}
	if c.Account != "" && c.Account != "default" {
		place += " as " + c.Account
	}
	return place
}

// Routes says where alerts go.
type Routes struct {
	Channels []string `json:"channels"` // those that need no gateway
	// Chats are reached through the gateway. The owner's is first, when known.
	Chats []string `json:"chats"`
	// OwnerBot means that alerts go straight through the gateway's Telegram bot while the gateway is down.
	OwnerBot bool `json:"owner_bot"`
	// Warning is set when nothing could reach the owner while the gateway is down.
	Warning string `json:"warning,omitempty"`
}

// ChannelTest is what one destination answered to a test message.
type ChannelTest struct {
	Channel   string `json:"channel"`
	Kind      string `json:"kind"`
	Delivered bool   `json:"delivered"`
	Answer    string `json:"answer"`
}
