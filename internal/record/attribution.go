package record

import (
	"cmp"
	"strconv"
)

// Fact is a value that the gateway reported. Empty means that it reported none, and is shown as "unknown".
type Fact string

const unknown = "unknown"

func (f Fact) String() string { return cmp.Or(string(f), unknown) }

// MarshalText writes "unknown" for an empty fact.
func (f Fact) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText reads what MarshalText writes.
func (f *Fact) UnmarshalText(text []byte) error {
	*f = Fact(text)
	if *f == unknown {
		*f = ""
	}
	return nil
}

// Boundary is the layer at which a turn of the gateway failed.
type Boundary string

// The boundaries, from the outermost in.
const (
	BoundaryAuth     Boundary = "auth"
	BoundaryModel    Boundary = "model"
	BoundaryTool     Boundary = "tool"
	BoundaryRuntime  Boundary = "runtime"
	BoundaryDelivery Boundary = "delivery"
)

// Attribution says who answered one of the gateway's turns. What the gateway
// does not say is empty or nil, and is never guessed.
type Attribution struct {
	Provider     Fact `json:"provider"`
	Model        Fact `json:"model"`
	Runtime      Fact `json:"runtime"`
	Runner       Fact `json:"runner"`
	AuthMode     Fact `json:"auth_mode"`
	Conversation Fact `json:"conversation"`
	// FallbackUsed means that another model answered than the one that was set.
	FallbackUsed *bool `json:"fallback_used"`
	Tokens       *int  `json:"tokens"`
	ToolCalls    *int  `json:"tool_calls"`
	// Delivered is the gateway's own delivery. The run's Delivery follows a later one.
	Delivered *bool `json:"delivered"`
	// Boundary is the layer that failed. It is empty when none did, or which is unknown.
	Boundary Boundary `json:"boundary,omitempty"`
}

// AnsweredBy names the model as "provider/model".
func (a Attribution) AnsweredBy() string {
	if a.Provider == "" || a.Model == "" {
		return a.Model.String()
	}
	return string(a.Provider + "/" + a.Model)
}

// FellBack reports whether a fallback is known to have answered.
func (a Attribution) FellBack() bool { return a.FallbackUsed != nil && *a.FallbackUsed }

// Fields returns each fact as a label and a word.
func (a Attribution) Fields() [][]string {
	number := func(n *int) string {
		if n == nil {
			return unknown
		}
		return strconv.Itoa(*n)
	}
	yes := func(b *bool) string {
		if b == nil {
			return unknown
		}
		return map[bool]string{true: "yes", false: "no"}[*b]
	}
	return [][]string{
		{"provider", a.Provider.String()},
		{"model", a.Model.String()},
		{"runtime", a.Runtime.String()},
		{"runner", a.Runner.String()},
		{"auth mode", a.AuthMode.String()},
		{"conversation", a.Conversation.String()},
		{"fallback used", yes(a.FallbackUsed)},
		{"tokens", number(a.Tokens)},
		{"tool calls", number(a.ToolCalls)},
		{"delivered", yes(a.Delivered)},
	}
}
