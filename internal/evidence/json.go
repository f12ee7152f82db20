package evidence

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"iter"
)

// scanValues calls take with each JSON object or array that has its lines to itself, and skips other text.
// It returns the text after the last one. complete is false if a broken value follows that one.
func scanValues(text []byte, take func(value []byte)) (rest []byte, complete bool) {
	rest, complete = text, true
	for len(text) > 0 {
		text = bytes.TrimLeft(text, "\ufeff"+blankBytes)
		skip := 0
		switch {
		case bytes.HasPrefix(text, []byte("{")), bytes.HasPrefix(text, []byte("[")):
			length, err := valueLength(text)
			if syntax, bad := errors.AsType[*json.SyntaxError](err); bad {
				complete = complete && text[0] != '{'
				// Go on from the line of the mistake, so that no text is read over and over.
				skip = max(0, bytes.LastIndexAny(text[:min(int(syntax.Offset)-1, len(text))], "\r\n"))
				break
			}
			if errors.Is(err, io.ErrUnexpectedEOF) {
				return rest, false
			}
			skip = length
			if line, after := cutLine(text[length:]); len(bytes.TrimSpace(line)) == 0 { // "[1] done" is not JSON
				take(text[:length])
				rest, complete = after, true
			}
		case bytes.HasPrefix(text, []byte("}")), bytes.HasPrefix(text, []byte("]")):
			complete = false // what was taken was only a part of something larger
		}
		_, text = cutLine(text[skip:])
	}
	return rest, complete
}

func cutLine(text []byte) (line, rest []byte) {
	if end := bytes.IndexAny(text, "\r\n"); end >= 0 {
		return text[:end], text[end+1:]
	}
	return text, nil
}

// discardJSON decodes any JSON value into nothing.
type discardJSON struct{}

func (*discardJSON) UnmarshalJSON([]byte) error { return nil }

// valueLength returns the length of the JSON value that text begins with.
func valueLength(text []byte) (int, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&discardJSON{})
	return int(decoder.InputOffset()), err
}

// members yields the items of a JSON array, or the keys and values of an object, one at a time so that many cost no memory.
func members(value []byte) iter.Seq2[string, json.RawMessage] {
	return func(yield func(string, json.RawMessage) bool) {
		decoder := json.NewDecoder(bytes.NewReader(value))
		opening, _ := decoder.Token()
		if _, nested := opening.(json.Delim); !nested {
			return
		}
		for decoder.More() {
			var key string
			if opening == json.Delim('{') {
				token, _ := decoder.Token()
				key, _ = token.(string)
			}
			var member json.RawMessage
			if decoder.Decode(&member) != nil || !yield(key, member) {
				return
			}
		}
	}
}
