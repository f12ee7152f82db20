package evidence

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/clawsup/clawsup/internal/secret"
)

// LastWords returns the last line of what a job printed, with any JSON in it put into words.
func LastWords(output string) string {
	output = strings.TrimSpace(output)
	return inWords(output[strings.LastIndexAny(output, "\r\n")+1:])
}

// inWords replaces the JSON object in a line with the message that it carries.
func inWords(line string) string {
	start := strings.Index(line, `{"`)
	if start < 0 {
		return line
	}
	if strings.HasSuffix(line[:start], "[") {
		start--
	}
	length, err := valueLength([]byte(line[start:]))
	if err != nil {
		return line
	}
	return strings.TrimSpace(line[:start] + messageOf([]byte(line[start:start+length])) + line[start+length:])
}

// messageOf returns what a JSON value says to a person: its message if it has one, and else its plain fields.
func messageOf(value json.RawMessage) string { return messageWithin(value, 4) }

func messageWithin(value json.RawMessage, depth int) string {
	const mostFields = 8
	if !bytes.HasPrefix(value, []byte("{")) && !bytes.HasPrefix(value, []byte("[")) {
		return inWords(textOf(value))
	}
	if depth == 0 {
		return ""
	}
	var carrier struct{ Message, Msg, Error, Errors, Result, Reason, Detail, Text, Item json.RawMessage }
	_ = json.Unmarshal(value, &carrier) // a list has none of these
	for _, field := range []json.RawMessage{
		carrier.Error, carrier.Errors, carrier.Message, carrier.Msg, carrier.Result, carrier.Reason, carrier.Detail, carrier.Text, carrier.Item,
	} {
		if !hasContent(field) || string(field) == "true" {
			continue
		}
		if message := messageWithin(field, depth-1); message != "" {
			return message
		}
	}
	var fields []string
	for key, member := range members(value) {
		if len(fields) == mostFields {
			break
		}
		// Without its quotes, a mask could not tell where a secret ends.
		if text := messageWithin(member, depth-1); text != "" && !secret.Named(key) {
			fields = append(fields, strings.TrimPrefix(key+"="+text, "="))
		}
	}
	return strings.Join(fields, ", ")
}

// textOf returns a JSON value as text, which is empty if the value holds nothing.
func textOf(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return strings.TrimSpace(text)
	}
	var compact bytes.Buffer
	if json.Compact(&compact, value) != nil || compact.String() == "{}" || compact.String() == "[]" {
		return ""
	}
	return compact.String()
}

// hasContent reports whether a value is more than a way to say "none".
func hasContent(value json.RawMessage) bool {
	switch strings.ToLower(textOf(value)) {
	case "", "false", "0", "none", "null":
		return false
	}
	return true
}
