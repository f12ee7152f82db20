package openclaw

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/titanous/json5"

	"github.com/clawsup/clawsup/internal/pattern"
)

// tree is a value in OpenClaw's config, whose shape cannot be trusted. Asking
// for something that is absent or of another type gives the zero value.
type tree struct{ value any }

func (t tree) at(keys ...string) tree {
	for _, key := range keys {
		t = tree{t.object()[key]}
	}
	return t
}

func (t tree) object() map[string]any {
	object, _ := t.value.(map[string]any)
	return object
}

func (t tree) keys() []string { return slices.Sorted(maps.Keys(t.object())) }

func (t tree) list() []tree {
	values, _ := t.value.([]any)
	list := make([]tree, len(values))
	for n, value := range values {
		list[n] = tree{value}
	}
	return list
}

// text returns a string, or a number's digits.
func (t tree) text() string {
	if number, ok := t.value.(float64); ok {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	text, _ := t.value.(string)
	return strings.TrimSpace(text)
}

func (t tree) is(b bool) bool { return t.value == any(b) }

// set changes t in place, and makes the objects on the way. It does nothing if one of them is something else.
func (t tree) set(value any, keys ...string) {
	object := t.object()
	switch {
	case object == nil:
	case len(keys) == 1:
		object[keys[0]] = value
	default:
		if object[keys[0]] == nil {
			object[keys[0]] = map[string]any{}
		}
		t.at(keys[0]).set(value, keys[1:]...)
	}
}

// unset changes t in place.
func (t tree) unset(keys ...string) { delete(t.at(keys[:len(keys)-1]...).object(), keys[len(keys)-1]) }

// agents returns the agents of a config, in either layout.
func (t tree) agents() []tree {
	agents := t.at("agents", "list").list()
	for _, id := range t.at("agents", "entries").keys() {
		agents = append(agents, t.at("agents", "entries", id))
	}
	return agents
}

// errSyntax replaces the parser's errors, which quote the text and so perhaps a secret.
var errSyntax = errors.New("it is not JSON5 that clawsup can read")

// maxNesting is far beyond any config. The parser has no limit of its own.
const maxNesting = 100

var errTooDeep = fmt.Errorf("its lists and objects are nested more than %d deep", maxNesting)

func nestedTooDeeply(data []byte) bool {
	depth := 0
	for _, b := range json5Token().ReplaceAllFunc(data, func([]byte) []byte { return nil }) { // without strings and comments
		switch b {
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		}
		if depth > maxNesting {
			return true
		}
	}
	return false
}

func parseTree(data []byte) (tree, error) {
	if nestedTooDeeply(data) {
		return tree{}, errTooDeep
	}
	var t tree
	if json5.Unmarshal(json5Token().ReplaceAllFunc(data, normalizeToken), &t.value) != nil || t.value == nil {
		return tree{}, errSyntax
	}
	return t, nil
}

var (
	json5Token  = pattern.New(`(?s)//[^\r\n]*|/\*.*?\*/|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[\pL$_][\pL\pN\pM$_]*|[\p{Z}\x{feff}\v\f]`)
	json5Escape = pattern.New(`\\x[[:xdigit:]]{2}|\\.|\t`)
)

// normalizeToken rewrites a token that OpenClaw's parser accepts and ours does not: a
// byte order mark or wide space, a bare key outside ASCII, a rare escape.
func normalizeToken(token []byte) []byte {
	switch first, _ := utf8.DecodeRune(token); {
	case first == '"' || first == '\'':
		return json5Escape().ReplaceAllFunc(token, normalizeEscape)
	case !unicode.IsLetter(first) && first != '$' && first != '_':
		return []byte(" ")
	case utf8.RuneCount(token) < len(token):
		return fmt.Appendf(nil, `"%s"`, token)
	}
	return token
}

func normalizeEscape(escape []byte) []byte {
	switch s := string(escape); {
	case s == "\t":
		return []byte(`\t`)
	case s == `\v`:
		return []byte(`\u000b`)
	case s == `\0`:
		return []byte(`\u0000`)
	case s[1] == 'x':
		return []byte(`\u00` + s[2:])
	case !strings.Contains("\"'\\bfnrtu\r", s[1:]):
		return escape[1:]
	}
	return escape
}
