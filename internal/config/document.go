package config

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/secret"
)

// document is one config file as it was written: where each key stands, and what is wrong.
type document struct {
	path, dir string
	// lines is by lower-case key, with the index of each entry: "job[0].expect.file".
	lines      map[string]int
	problems   Problems
	unresolved Problems
	secrets    []secret.Value
	variables  []string

	files     secretFiles
	fromFiles map[string]secret.Value // by path
}

var entryIndex = pattern.New(`\[\d+\]`)

// problem places a message at key, or at the nearest table around it that is in the file.
func (d *document) problem(key, message string) Problem {
	at := key
	for d.lines[at] == 0 && strings.Contains(at, ".") {
		at = at[:strings.LastIndex(at, ".")]
	}
	return Problem{File: d.path, Line: d.lines[at], Key: entryIndex.ReplaceAllString(key, ""), Message: message}
}

func (d *document) syntaxError(data []byte, err error) {
	p := Problem{File: d.path, Message: "is not valid TOML: " + strings.TrimPrefix(err.Error(), "toml: ")}
	if decode, ok := errors.AsType[*toml.DecodeError](err); ok {
		var column int
		p.Line, column = decode.Position()
		// The decoder names only the first byte of such a character.
		if lines := bytes.SplitN(data, []byte("\n"), p.Line+1); p.Line >= 1 && p.Line <= len(lines) && column >= 1 && column <= len(lines[p.Line-1]) {
			if r, _ := utf8.DecodeRune(lines[p.Line-1][column-1:]); r > unicode.MaxASCII && (unicode.IsSpace(r) || unicode.IsPunct(r)) {
				p.Message = fmt.Sprintf("is not valid TOML: it has %#U in column %d; type a plain space, quote or sign there", r, column)
			}
		}
	}
	d.problems = append(d.problems, p)
}

// place is a key of the file, and the type that Config has for it.
type place struct {
	key string
	typ reflect.Type // nil under an unknown key, which has been reported
}

// scanner holds a file's keys and values to Config's type. The decoder alone
// would stop at the first fault, and gives no line for some.
type scanner struct {
	*document
	parser  unstable.Parser
	entries map[string]int // how many of each [[table]] so far
	keys    map[reflect.Type][]place
	// line is the line number at offset.
	line, offset int
}

func (d *document) scan(data []byte) {
	s := &scanner{document: d, entries: map[string]int{}, keys: map[reflect.Type][]place{}, line: 1}
	root := place{typ: reflect.TypeFor[Config]()}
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
		d.syntaxError(data, toml.Unmarshal(data, &struct{}{}))
	}
}

func (s *scanner) fail(at place, format string, args ...any) place {
	s.problems = append(s.problems, Problem{File: s.path, Line: s.line, Key: entryIndex.ReplaceAllString(at.key, ""), Message: fmt.Sprintf(format, args...)})
	return place{}
}

// follow walks the parts of a dotted key.
func (s *scanner) follow(at place, node *unstable.Node) place {
	for parts := node.Key(); parts.Next() && at.typ != nil; {
		part := parts.Node()
		s.line += bytes.Count(s.parser.Data()[s.offset:part.Raw.Offset], []byte("\n"))
		s.offset = int(part.Raw.Offset)
		if isEntries(at.typ) {
			at = place{fmt.Sprintf("%s[%d]", at.key, s.entries[at.key]-1), at.typ.Elem()}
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

func (s *scanner) child(at place, name string) place {
	child := place{key: strings.TrimPrefix(at.key+"."+strings.ToLower(name), ".")}
	switch {
	case at.typ.Kind() == reflect.Map:
		return place{at.key + "." + name, at.typ.Elem()}
	case !isTable(at.typ):
		return s.fail(at, "is not a table; write %s", describe(at.typ))
	}
	keys := s.keysOf(at.typ)
	if i := slices.IndexFunc(keys, func(known place) bool { return strings.EqualFold(known.key, name) }); i >= 0 {
		child.typ = keys[i].typ
		return child
	}
	return s.fail(child, "unknown key; the nearest known one is %q", nearest(name, namesOf(keys)))
}

// nearest returns the known key that name is most likely a slip for.
func nearest(name string, known []string) string {
	name = strings.ToLower(name)
	return slices.MinFunc(known, func(a, b string) int {
		return levenshtein.ComputeDistance(a, name) - levenshtein.ComputeDistance(b, name)
	})
}

// keysOf lists the keys of a table. It remembers them, since every command reads every job.
func (s *scanner) keysOf(table reflect.Type) []place {
	if s.keys[table] == nil {
		s.keys[table] = fieldsOf(table)
	}
	return s.keys[table]
}

func fieldsOf(table reflect.Type) (keys []place) {
	for _, field := range reflect.VisibleFields(table) {
		if field.Type.Kind() == reflect.Pointer {
			field.Type = field.Type.Elem()
		}
		if key := field.Tag.Get("toml"); key != "" && key != "-" {
			keys = append(keys, place{key, field.Type})
		}
	}
	return keys
}

func namesOf(keys []place) (names []string) {
	for _, known := range keys {
		names = append(names, known.key)
	}
	return names
}

// topKeys names the tables and lists at the top of the config.
func topKeys() []string { return namesOf(fieldsOf(reflect.TypeFor[Config]())) }

func (s *scanner) header(at place, double bool) place {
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

func (s *scanner) entry(list place) place {
	at := place{fmt.Sprintf("%s[%d]", list.key, s.entries[list.key]), list.typ.Elem()}
	s.entries[list.key]++
	s.lines[at.key] = s.line
	return at
}

func (s *scanner) value(at place, node *unstable.Node) {
	switch {
	case at.typ == nil:
	case node.Kind == unstable.InlineTable && isTable(at.typ):
		for pairs := node.Children(); pairs.Next(); {
			s.value(s.follow(at, pairs.Node()), pairs.Node().Value())
		}
	case node.Kind == unstable.Array && at.typ.Kind() == reflect.Slice:
		for items := node.Children(); items.Next(); {
			item := place{at.key, at.typ.Elem()}
			if isEntries(at.typ) {
				item = s.entry(at)
			}
			s.value(item, items.Node())
		}
	case node.Kind == unstable.String && isText(at.typ):
		if err := readText(at.typ, node.Data); err != nil {
			s.fail(at, "%v", err)
		}
	case !fits(at.typ, node.Kind):
		s.fail(at, "must be %s", describe(at.typ))
	}
}
