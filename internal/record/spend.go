package record

import "time"

// SpenderKind is the sort of thing that takes turns.
type SpenderKind string

// The kinds of spender.
const (
	SpenderConversation SpenderKind = "conversation"
	SpenderSubagent     SpenderKind = "subagent"
	SpenderHeartbeat    SpenderKind = "heartbeat"
	SpenderJob          SpenderKind = "job"
)

// Spender is whom tokens are put down to.
type Spender struct {
	Kind SpenderKind `json:"kind"`
	// ID is a job's id, or a conversation's key. All heartbeats are one spender, with none.
	ID   string `json:"id,omitempty"`
	Name string `json:"name,omitempty"`
}

// Key is the same for a spender whatever it is named.
func (s Spender) Key() string { return string(s.Kind) + " " + s.ID }

// Charge is tokens that were spent.
type Charge struct {
	At     time.Time `json:"at"`
	By     Spender   `json:"by"`
	Tokens int64     `json:"tokens"`
}

// Spend is the ledger of the agent's tokens.
type Spend struct {
	// Floor is the time up to which nothing more is counted. It begins as the time when clawsup first looked.
	Floor time.Time `json:"floor"`
	// Cursors say how far beyond Floor each spender's conversation has been counted, by Spender.Key.
	Cursors map[string]SpendCursor `json:"cursors"`
	// Recent has the last hour, with one charge for each spender and minute.
	Recent []Charge `json:"recent"`
	// Hours has the hours of the last 15 days in which anything was spent, oldest first.
	Hours []HourOfSpend `json:"hours"`
}

// SpendCursor is how far one conversation has been counted.
type SpendCursor struct {
	Through time.Time `json:"through"`
	// Run is the transcript of a job's run whose row has not been seen yet, and Tokens what has been counted of it.
	Run    string `json:"run,omitempty"`
	Tokens int64  `json:"tokens,omitempty"`
}

// HourOfSpend is the tokens of one hour of the clock.
type HourOfSpend struct {
	Start  time.Time `json:"start"`
	Tokens int64     `json:"tokens"`
	// High means that the spend was above its limit in this hour.
	High bool `json:"high,omitempty"`
}
