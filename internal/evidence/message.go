package evidence

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/secret"
)

// LastMessage returns the last line of what a job printed, with any JSON in it put into words.
func LastMessage(output string) string {
	output = strings.TrimSpace(output)
	return unwrapJSON(output[strings.LastIndexAny(output, "\r\n")+1:])
}

// unwrapJSON replaces the JSON object in a line with the message that it carries.
func unwrapJSON(line string) string {
	start := strings.Index(line, `{"`)
	if start < 0 {
		if m := debugMessage().FindStringSubmatch(line); m != nil {
			return m[1]
		}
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
func messageOf(value json.RawMessage) string { return messageAtDepth(value, 4) }

func messageAtDepth(value json.RawMessage, depth int) string {
	const mostFields = 8
	if !bytes.HasPrefix(value, []byte("{")) && !bytes.HasPrefix(value, []byte("[")) {
		return unwrapJSON(truncate(textOf(value)))
	}
	if depth == 0 {
		return ""
	}
	var carrier struct{ Error, Errors, ErrorMessage, ErrMsg, Message, Msg, Result, Reason, Detail, Text, Item json.RawMessage }
	_ = json.Unmarshal(value, &carrier) // a list has none of these
	for _, field := range []json.RawMessage{
		carrier.Error, carrier.Errors, carrier.ErrorMessage, carrier.ErrMsg, carrier.Message,
		carrier.Msg, carrier.Result, carrier.Reason, carrier.Detail, carrier.Text, carrier.Item,
	} {
		if !hasContent(field) || string(field) == "true" {
			continue
		}
		if message := messageAtDepth(field, depth-1); message != "" {
			return message
		}
	}
	var fields []string
	for key, member := range members(value) {
		if len(fields) == mostFields {
			break
		}
		// Without its quotes, a mask could not tell where a secret ends.
		if text := messageAtDepth(member, depth-1); text != "" && !secret.IsSecretName(key) {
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

// hasContent reports whether a value is more than a way to say "none", such as a table of empty lists.
func hasContent(value json.RawMessage) bool {
	decoder := json.NewDecoder(bytes.NewReader(value))
	for {
		token, err := decoder.Token()
		if err != nil {
			return false
		}
		isKey := bytes.HasPrefix(bytes.TrimLeft(value[decoder.InputOffset():], blankBytes), []byte(":"))
		if _, nests := token.(json.Delim); !nests && !isKey && token != nil && !noneWord().MatchString(fmt.Sprint(token)) {
			return true
		}
	}
}

var (
	noneWord = pattern.New(`(?i)^\s*(?:|false|0|none|null|ok|success)\s*$`)
	// debugMessage is the message in a structure as Rust prints it.
	debugMessage = pattern.New(`\{ [^{}]*\bmessage: "([^"]+)"`)
)

// truncate returns the start of a text: far more than is ever shown, and little enough to mask cheaply.
func truncate(text string) string {
	const length, longestWord = 64 << 10, 1 << 10
	if len(text) <= length {
		return text
	}
	// The word at the cut could be half a secret.
	return text[:length-longestWord] + strings.TrimRightFunc(text[length-longestWord:length], func(r rune) bool { return r > ' ' })
}
