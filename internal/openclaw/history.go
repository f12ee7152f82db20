package openclaw

import (
	"context"
	"encoding/json"
	"strings"
)

const (
	historyRows  = 200
	historyChars = 500_000 // the most that the gateway gives of one row
)

// history is the end of a session's transcript, oldest first.
type history struct {
	Messages      []row
	PendingInputs struct {
		Items []struct{ RunID, State string }
	}
}

type row struct {
	Role, Model, IdempotencyKey string
	StopReason, ErrorMessage    string
	Content                     content
	Meta                        struct{ RunID, IdempotencyKey string } `json:"__openclaw"`
}

// mirrored reports whether the row is a copy of a sent message, and not the model's.
func (r row) mirrored() bool { return r.Model == "delivery-mirror" }

type block struct{ Type, Text, Name string }

// content is a list of blocks, which the gateway shortens to a string when it can.
type content []block

func (c *content) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*c = content{{Type: "text", Text: text}}
		return nil
	}
	return json.Unmarshal(data, (*[]block)(c))
}

func (c content) text() string {
	var parts []string
	for _, b := range c {
		if b.Type == "text" {
			parts = append(parts, b.Text)
		}
	}
	return strings.TrimSpace(strings.Join(parts, "\n"))
}

func (c content) tools() []string {
	var names []string
	for _, b := range c {
		if b.Type == "toolCall" {
			names = append(names, b.Name)
		}
	}
	return names
}

// history reads a transcript, with each row's text cut to maxChars.
func (c *Client) history(ctx context.Context, session string, maxChars int) (history, error) {
	var h history
	err := c.call(ctx, "chat.history", params{"sessionKey": session, "limit": historyRows, "maxChars": maxChars}, &h)
	return h, err
}
