package openclaw

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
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

const (
	includeKey      = "$include"
	maxIncludeDepth = 10
)

// withIncludes replaces each $include with its files, named relative to dir.
// What cannot be read is left out, and reported.
func (t tree) withIncludes(dir string, depth int) (tree, error) {
	var errs error
	if items, ok := t.value.([]any); ok {
		resolved := make([]any, len(items))
		for n, item := range t.list() {
			item, err := item.withIncludes(dir, depth)
			resolved[n], errs = item.value, errors.Join(errs, err)
		}
		return tree{resolved}, errs
	}
	if t.object() == nil {
		return t, nil
	}
	own := map[string]any{}
	for _, key := range t.keys() {
		if key != includeKey {
			child, err := t.at(key).withIncludes(dir, depth)
			own[key], errs = child.value, errors.Join(errs, err)
		}
	}
	var included tree
	for _, name := range append(t.at(includeKey).list(), t.at(includeKey)) {
		if name.text() != "" {
			file, err := readInclude(absolute(name.text(), dir), depth+1)
			if err != nil {
				errs = errors.Join(errs, err)
				break
			}
			included = merge(included, file)
		}
	}
	if len(own) == 0 && included.value != nil {
		return included, errs
	}
	return merge(included, tree{own}), errs
}

func readInclude(path string, depth int) (tree, error) {
	if depth > maxIncludeDepth {
		return tree{}, fmt.Errorf("cannot include %s: includes nest more than %d deep", path, maxIncludeDepth)
	}
	data, err := readFile(path)
	if err != nil {
		return tree{}, fmt.Errorf("cannot include a file: %w", err)
	}
	t, err := parseTree(data)
	if err != nil {
		return tree{}, fmt.Errorf("cannot include %s: %w", path, err)
	}
	return t.withIncludes(filepath.Dir(path), depth)
}

// merge lays over on base as OpenClaw does: objects by key, lists end to end.
func merge(base, over tree) tree {
	first, isList := base.value.([]any)
	if second, ok := over.value.([]any); ok && isList {
		return tree{slices.Concat(first, second)}
	}
	if base.object() == nil || over.object() == nil {
		return over
	}
	merged := maps.Clone(base.object())
	for key := range over.object() {
		merged[key] = merge(base.at(key), over.at(key)).value
	}
	return tree{merged}
}

func absolute(path, dir string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// ChangedKeys returns the sorted dotted keys whose values differ between two
// configs. A list counts as one value. It returns nil when it cannot parse
// either, and an empty list when only the layout differs.
func ChangedKeys(before, after []byte) []string {
	old, _ := parseTree(before) // the zero tree when it fails
	now, _ := parseTree(after)
	if old.object() == nil || now.object() == nil {
		return nil
	}
	keys := appendChanges([]string{}, "", old, now)
	slices.Sort(keys)
	return keys
}

func appendChanges(changed []string, path string, old, now tree) []string {
	if reflect.DeepEqual(old, now) {
		return changed
	}
	keys := slices.Concat(old.keys(), now.keys())
	if len(keys) == 0 {
		return append(changed, path[1:])
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		changed = appendChanges(changed, path+"."+key, old.at(key), now.at(key))
	}
	return changed
}
