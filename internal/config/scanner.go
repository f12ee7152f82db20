package config

import (
	"bytes"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// typedKey is a key of the file, and the type that Config has for it.
type typedKey struct {
	key string
	typ reflect.Type // nil under an unknown key, which has been reported
}

// scanner checks a file's keys and values against Config's type. The decoder alone
// would stop at the first fault, and gives no line for some.
type scanner struct {
	*document
	parser  unstable.Parser
	entries map[string]int              // how many of each [[table]] so far
	keys    map[reflect.Type][]typedKey // a cache, since every command reads every job
	// line is the line number at offset.
	line, offset int
}

func (d *document) scan(data []byte) {
	s := &scanner{document: d, entries: map[string]int{}, keys: map[reflect.Type][]typedKey{}, line: 1}
	root := typedKey{typ: reflect.TypeFor[Config]()}
	table := root
	s.parser.Reset(data)
	for s.parser.NextExpression() {
		switch node := s.parser.Expression(); node.Kind {
		case unstable.KeyValue:
			s.value(s.follow(table, node), node.Value())
		case unstable.Table, unstable.ArrayTable:
			table = s.header(s.follow(root, node), node.Kind == unstable.ArrayTable)
		}
	}
	if s.parser.Error() != nil {
		// Only the decoder's error has the line.
		d.problems = append(d.problems, d.syntaxProblem(data, toml.Unmarshal(data, &struct{}{})))
	}
}

func (s *scanner) fail(at typedKey, format string, args ...any) typedKey {
	s.problems = append(s.problems, s.problemAt(s.line, at.key, fmt.Sprintf(format, args...)))
	return typedKey{}
}

// follow walks the parts of a dotted key.
func (s *scanner) follow(at typedKey, node *unstable.Node) typedKey {
	for parts := node.Key(); parts.Next() && at.typ != nil; {
		part := parts.Node()
		s.line += bytes.Count(s.parser.Data()[s.offset:part.Raw.Offset], []byte("\n"))
		s.offset = int(part.Raw.Offset)
		if isEntries(at.typ) {
			at = typedKey{fmt.Sprintf("%s[%d]", at.key, s.entries[at.key]-1), at.typ.Elem()}
		}
		at = s.child(at, string(part.Data))
		if s.lines[at.key] == 0 {
			s.lines[at.key] = s.line
		} else if parts.IsLast() && node.Kind == unstable.KeyValue && at.typ != nil {
			return s.fail(at, "is already set on line %d; keep one of the two", s.lines[at.key])
		}
	}
	return at
}

func (s *scanner) child(at typedKey, name string) typedKey {
	child := typedKey{key: strings.TrimPrefix(at.key+"."+strings.ToLower(name), ".")}
	switch {
	case at.typ.Kind() == reflect.Map:
		return typedKey{at.key + "." + name, at.typ.Elem()}
	case !isTable(at.typ):
		return s.fail(at, "is not a table; write %s", describe(at.typ))
	}
	if s.keys[at.typ] == nil {
		s.keys[at.typ] = keysOf(at.typ)
	}
	keys := s.keys[at.typ]
	if i := slices.IndexFunc(keys, func(known typedKey) bool { return strings.EqualFold(known.key, name) }); i >= 0 {
		child.typ = keys[i].typ
		return child
	}
	return s.fail(child, "unknown key; the nearest known one is %q", nearest(name, namesOf(keys)))
}

// nearest returns the known key that name is most likely a typo of.
func nearest(name string, known []string) string {
	name = strings.ToLower(name)
	return slices.MinFunc(known, func(a, b string) int {
		return levenshtein.ComputeDistance(a, name) - levenshtein.ComputeDistance(b, name)
	})
}

func keysOf(table reflect.Type) (keys []typedKey) {
	for _, field := range reflect.VisibleFields(table) {
		if key := field.Tag.Get("toml"); key != "" && key != "-" {
			keys = append(keys, typedKey{key, field.Type})
		}
	}
	return keys
}

func namesOf(keys []typedKey) (names []string) {
	for _, known := range keys {
		names = append(names, known.key)
	}
	return names
}

// topKeys names the tables and lists at the top of the config.
func topKeys() []string { return namesOf(keysOf(reflect.TypeFor[Config]())) }

func (s *scanner) header(at typedKey, double bool) typedKey {
	switch {
	case at.typ == nil:
		return at
	case isEntries(at.typ) && double:
		return s.entry(at)
	case isEntries(at.typ):
		return s.fail(at, "is a list; write it with double brackets")
	case !isTable(at.typ):
		return s.fail(at, "is not a table; write %s", describe(at.typ))
	case double:
		return s.fail(at, "can be given only once; write it with single brackets")
	}
	return at
}

func (s *scanner) entry(list typedKey) typedKey {
	at := typedKey{fmt.Sprintf("%s[%d]", list.key, s.entries[list.key]), list.typ.Elem()}
	s.entries[list.key]++
	s.lines[at.key] = s.line
	return at
}

func (s *scanner) value(at typedKey, node *unstable.Node) {
	switch {
	case at.typ == nil:
	case node.Kind == unstable.InlineTable && isTable(at.typ):
		for pairs := node.Children(); pairs.Next(); {
			s.value(s.follow(at, pairs.Node()), pairs.Node().Value())
		}
	case node.Kind == unstable.Array && at.typ.Kind() == reflect.Slice:
		for items := node.Children(); items.Next(); {
			item := typedKey{at.key, at.typ.Elem()}
			if isEntries(at.typ) {
				item = s.entry(at)
			}
			s.value(item, items.Node())
		}
	case node.Kind == unstable.String && isText(at.typ):
		if err := reflect.New(at.typ).Interface().(encoding.TextUnmarshaler).UnmarshalText(node.Data); err != nil {
			s.fail(at, "%v", err)
		}
	case !fits(at.typ, node.Kind):
		s.fail(at, "must be %s", describe(at.typ))
	}
}

func isText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func isTable(t reflect.Type) bool {
	return t.Kind() == reflect.Map || t.Kind() == reflect.Struct && !isText(t)
}

func isEntries(t reflect.Type) bool { return t.Kind() == reflect.Slice && isTable(t.Elem()) }

// fits reports whether a plain value of this kind can go in a field of type t.
func fits(t reflect.Type, kind unstable.Kind) bool {
	switch t.Kind() {
	case reflect.String:
		return kind == unstable.String
	case reflect.Bool:
		return kind == unstable.Bool
	case reflect.Int:
		return kind == unstable.Integer
	case reflect.Interface:
		return true
	}
	return false
}

// describe says what to write for a field of type t.
func describe(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[Duration]():
		return `a duration with its unit, in quotes, such as "30s" or "5m"`
	case t == reflect.TypeFor[Size]():
		return `a size with its unit, in quotes, such as "3GiB" or "800MiB"`
	case t == reflect.TypeFor[Command]():
		return `a command: an array such as ["prog", "arg"], or a string for the shell`
	case t.Kind() == reflect.String:
		return "text in quotes"
	case t.Kind() == reflect.Bool:
		return "true or false, without quotes"
	case isTable(t):
		return "a table of keys"
	case t.Kind() == reflect.Slice:
		return "an array in [brackets], each item " + describe(t.Elem())
	}
	return "a whole number, without quotes"
}
