package jobs

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/record"
)

// result is what a job's final JSON says.
type result struct {
	text  string    // its answer
	fault Diagnosis // zero when the result is usable
}

// event is one JSON object that a job printed: a result or stream event of the
// Claude CLI, an event of the Codex CLI, or a script's own report.
type event struct {
	Type       string          `json:"type"`
	Subtype    string          `json:"subtype"`
	IsError    bool            `json:"is_error"`
	Turns      *int            `json:"num_turns"`
	Result     json.RawMessage `json:"result"`
	Structured json.RawMessage `json:"structured_output"`
	Denials    []struct {
		Tool string `json:"tool_name"`
	} `json:"permission_denials"`
	Item struct {
		Type, Text, Status, Command string
	} `json:"item"`
	Error   json.RawMessage `json:"error"`
	Message json.RawMessage `json:"message"`
	OK      json.RawMessage `json:"ok"`
	Success json.RawMessage `json:"success"`
	Status  string          `json:"status"`

	raw json.RawMessage
}

// readResult judges the end of a job's standard output.
func readResult(stdout []byte) result {
	events, complete := readEvents(stdout)
	if !complete {
		return unusable("its JSON result is cut off or malformed")
	}
	if len(events) == 0 {
		return unusable("it printed no JSON result")
	}
	for i, e := range slices.Backward(events) {
		switch {
		case e.Type == "result" && e.Subtype != "" || e.Turns != nil:
			return claudeResult(e)
		case e.Type == "turn.completed":
			return codexResult(events[:i])
		case e.Type == "turn.failed":
			return reportedError(words(e.Error))
		case e.midway():
			return unusable("its events end without a final result")
		}
	}
	return plainResult(events[len(events)-1])
}

// midway reports whether e is an agent CLI's event that a final result must follow.
func (e event) midway() bool {
	return slices.Contains([]string{"thread.started", "turn.started", "item.started", "item.updated", "item.completed", "stream_event"}, e.Type) ||
		(e.Type == "assistant" || e.Type == "user") && bytes.HasPrefix(e.Message, []byte("{")) ||
		e.Type == "system" && e.Subtype == "init"
}

func claudeResult(e event) result {
	switch {
	case e.IsError || strings.HasPrefix(e.Subtype, "error"):
		return reportedError(cmp.Or(words(e.Result), e.Subtype))
	case len(e.Denials) > 0:
		var tools []string
		for _, d := range e.Denials {
			tools = append(tools, d.Tool)
		}
		return denied(tools)
	case e.Turns != nil && *e.Turns == 0:
		return unusable("its result claims success after no turns")
	}
	return answer(cmp.Or(words(e.Result), words(e.Structured)))
}

// codexResult reads the events of a turn that completed. Its "error" events
// are not fatal: they also report reconnections.
func codexResult(events []event) result {
	var text string
	var refused []string
	for _, e := range events {
		switch {
		case e.Type == "turn.started":
			text, refused = "", nil
		case e.Item.Type == "agent_message":
			text = e.Item.Text
		case e.Item.Status == "declined":
			refused = append(refused, cmp.Or(e.Item.Command, e.Item.Type))
		}
	}
	if len(refused) > 0 {
		return denied(refused)
	}
	return answer(text)
}

func plainResult(e event) result {
	switch {
	case words(e.Error) != "" && !slices.Contains([]string{"false", "0"}, string(e.Error)):
		return reportedError(words(e.Error))
	case e.IsError, e.Type == "error", string(e.OK) == "false", string(e.Success) == "false",
		slices.Contains([]string{"error", "failed", "failure"}, strings.ToLower(e.Status)):
		return reportedError(cmp.Or(words(e.Result), words(e.Message), words(e.raw)))
	case e.Result != nil:
		return answer(words(e.Result))
	}
	return answer(words(e.raw))
}

func answer(text string) result {
	if strings.TrimSpace(text) == "" {
		return unusable("its JSON result is empty")
	}
	return result{text: text}
}

func denied(tools []string) result {
	slices.Sort(tools)
	return result{fault: Diagnosis{Cause: record.CausePermission, Fix: fixDenied,
		Detail: "it was denied tools: " + strings.Join(slices.Compact(tools), ", ")}}
}

func reportedError(text string) result {
	return result{text: text, fault: Diagnosis{Cause: record.CauseErrorResult, Detail: fmt.Sprintf("its result holds an error: %s", text)}}
}

func unusable(detail string) result {
	return result{fault: Diagnosis{Cause: record.CauseEmptyResult, Detail: detail}}
}

// words returns a JSON value as text, which is empty if the value holds nothing.
func words(raw json.RawMessage) string {
	var text string
	if json.Unmarshal(raw, &text) == nil {
		return strings.TrimSpace(text)
	}
	var compact bytes.Buffer
	if json.Compact(&compact, raw) != nil || compact.String() == "{}" || compact.String() == "[]" {
		return ""
	}
	return compact.String()
}

// readEvents returns the JSON values that begin a line, and passes over other
// text. It is not complete when the last thing that looks like an object is broken.
func readEvents(text []byte) (events []event, complete bool) {
	complete = true
	for text = bytes.TrimLeft(text, "\ufeff \t\r\n"); len(text) > 0; {
		skip := 0
		if text[0] == '{' || text[0] == '[' {
			var raw json.RawMessage
			err := json.NewDecoder(bytes.NewReader(text)).Decode(&raw)
			line, _, _ := bytes.Cut(text[min(len(raw), len(text)):], []byte("\n"))
			if syntax, bad := errors.AsType[*json.SyntaxError](err); bad {
				complete = complete && text[0] != '{'
				// Go on from the line of the mistake, so that no text is read over and over.
				skip = max(0, bytes.LastIndexByte(text[:min(int(syntax.Offset)-1, len(text))], '\n'))
			} else if errors.Is(err, io.ErrUnexpectedEOF) {
				return events, false
			} else if skip = len(raw); len(bytes.TrimSpace(line)) == 0 { // "[1] done" is not JSON
				events, complete = append(events, eventsIn(raw)...), true
			}
		}
		_, text, _ = bytes.Cut(text[skip:], []byte("\n"))
	}
	return events, complete
}

// eventsIn unpacks the array of events that `claude --output-format json --verbose` prints.
// A field of an unexpected type is left out: a script may use these names in its own way.
func eventsIn(raw json.RawMessage) []event {
	var events []event
	_ = json.Unmarshal(raw, &events)
	if slices.ContainsFunc(events, func(e event) bool { return e.midway() || e.Turns != nil }) {
		return events
	}
	e := event{raw: raw}
	_ = json.Unmarshal(raw, &e)
	return []event{e}
}
