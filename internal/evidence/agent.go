package evidence

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// maxDenied bounds the list of the tools that were denied.
const maxDenied = 20

// agentEvent is a result or a stream event of the Claude CLI, or an event of the Codex CLI.
type agentEvent struct {
	Type       string          `json:"type"`
	Subtype    string          `json:"subtype"`
	IsError    bool            `json:"is_error"`
	Turns      *int            `json:"num_turns"`
	Result     json.RawMessage `json:"result"`
	Structured json.RawMessage `json:"structured_output"`
	Denials    json.RawMessage `json:"permission_denials"`
	Error      json.RawMessage `json:"error"`
	Errors     json.RawMessage `json:"errors"`
	Message    json.RawMessage `json:"message"`
	Item       codexItem       `json:"item"`
}

// codexItem is one thing that Codex said or did.
type codexItem struct {
	Type    string `json:"type"`
	Text    string `json:"text"`
	Status  string `json:"status"`
	Command string `json:"command"`
	Output  string `json:"aggregated_output"`
}

// agentRun follows an agent's events, and keeps only what they add up to.
type agentRun struct {
	begun, ended bool
	result       Result // once it has ended
	// lastError is Codex's latest complaint. It is not fatal: reconnections are reported so too.
	lastError string
	turn      codexTurn
}

// codexTurn is what Codex has done in its latest turn.
type codexTurn struct {
	answer         string
	worked, failed int
	failure        string // the output of the last action that failed
	declined       []string
}

// add reads one event, or the array of them that `claude --output-format json --verbose` prints.
func (a *agentRun) add(value []byte) {
	if !bytes.Contains(value, []byte(`"type"`)) && !bytes.Contains(value, []byte(`"num_turns"`)) {
		return
	}
	if !bytes.HasPrefix(value, []byte("[")) {
		a.addEvent(value)
		return
	}
	for _, event := range members(value) {
		a.addEvent(event)
	}
}

func (a *agentRun) addEvent(value []byte) {
	var e agentEvent
	_ = json.Unmarshal(value, &e) // a field of another type is left out: a script may use these names in its own way
	switch {
	case e.Type == "result" && e.Subtype != "", e.Turns != nil:
		a.ended, a.result = true, claudeResult(e)
	case e.Type == "turn.completed":
		a.ended, a.result = true, a.turn.result()
	case e.Type == "turn.failed":
		a.ended, a.result = true, reportedError(messageOf(e.Error))
	case e.Type == "error":
		a.lastError = textOf(e.Message)
	case e.isIntermediate():
		a.begun, a.ended = true, false
		a.turn.add(e)
	}
}

// isIntermediate reports whether e is an event that a final result must follow.
func (e agentEvent) isIntermediate() bool {
	switch e.Type {
	case "thread.started", "turn.started", "item.started", "item.updated", "item.completed", "stream_event":
		return true
	case "assistant", "user":
		return bytes.HasPrefix(e.Message, []byte("{"))
	}
	return e.Type == "system" && e.Subtype == "init"
}

func claudeResult(e agentEvent) Result {
	if e.IsError || strings.HasPrefix(e.Subtype, "error") {
		return reportedError(cmp.Or(textOf(e.Result), messageOf(e.Errors), e.Subtype))
	}
	r := answerResult(cmp.Or(textOf(e.Result), textOf(e.Structured)))
	if e.Turns != nil && *e.Turns == 0 {
		r = unusable("its result claims success after no turns")
	}
	for _, denial := range members(e.Denials) {
		var denied struct {
			Tool string `json:"tool_name"`
		}
		_ = json.Unmarshal(denial, &denied)
		r.denied = withDenied(r.denied, cmp.Or(denied.Tool, "an unnamed one"))
	}
	return r
}

func withDenied(tools []string, tool string) []string {
	if len(tools) == maxDenied || slices.Contains(tools, tool) {
		return tools
	}
	return append(tools, tool)
}

func (t *codexTurn) add(e agentEvent) {
	acts := slices.Contains([]string{"command_execution", "file_change", "mcp_tool_call", "collab_tool_call", "web_search"}, e.Item.Type)
	switch {
	case e.Type == "turn.started":
		*t = codexTurn{}
	case e.Item.Type == "agent_message":
		t.answer = e.Item.Text
	case e.Type != "item.completed" || !acts:
	case e.Item.Status == "declined":
		t.failed++
		t.declined = withDenied(t.declined, cmp.Or(e.Item.Command, e.Item.Type))
	case e.Item.Status == "failed":
		t.failed++
		t.failure = cmp.Or(strings.TrimSpace(e.Item.Output), e.Item.Command, "a "+strings.ReplaceAll(e.Item.Type, "_", " "))
	default:
		t.worked++
	}
}

// result judges a turn that completed. Codex says that of one in which nothing worked, too.
func (t codexTurn) result() Result {
	r := answerResult(t.answer)
	if t.failed > 0 && t.worked == 0 {
		r = reportedError(t.failure)
		r.fault.Detail = "all that it tried failed: " + t.failure
	}
	// A command that the sandbox denies at once can be missing from the events.
	r.denied, r.idle = t.declined, t.worked == 0
	return r
}
