package unitfile

import (
	"errors"
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/clawsup/clawsup/internal/pattern"
)

// parseEnvironmentFile reads a systemd EnvironmentFile. It is not shell:
// nothing is expanded, and a line that starts with "export" is dropped.
func parseEnvironmentFile(s string) []string {
	var entries []string
	for {
		if s = strings.TrimLeft(s, whitespace); s == "" {
			return entries
		}
		stops := "=\n\r"
		if s[0] == '#' || s[0] == ';' {
			stops = "\n\r"
		}
		end := strings.IndexAny(s, stops)
		if end < 0 {
			return entries
		}
		name, isAssignment := strings.TrimRight(s[:end], whitespace), s[end] == '='
		if s = s[end+1:]; !isAssignment {
			continue
		}
		var value string
		if value, s = environmentValue(s); validName(name) {
			entries = append(entries, name+"="+value)
		}
	}
}

var shellAssignment = pattern.New(`(?:^|[\r\n])[ \t]*(?:export[ \t]+|\x{feff})(\w+)=`)

// Dropped names the variables of an EnvironmentFile setting that systemd passes
// over, because "export" or a byte order mark comes before them.
func (u *Unit) Dropped(s Setting) (file string, names []string) {
	file, _ = u.Expand(strings.TrimPrefix(s.Value, "-"))
	data, _ := u.manager.ReadFile(file) // Environment reports that
	taken := parseEnvironmentFile(string(data))
	for _, m := range shellAssignment.FindAllStringSubmatch(string(data), 10) {
		if Getenv(taken, m[1]) == "" {
			names = append(names, m[1])
		}
	}
	return file, names
}

// environmentValue reads any number of quoted pieces, which may span lines,
// and then plain text to the end of the line.
func environmentValue(s string) (value, rest string) {
	var b []byte
	for s = strings.TrimLeft(s, " \t"); s != "" && (s[0] == '"' || s[0] == '\''); s = strings.TrimLeft(s, " \t") {
		quote := s[0]
		for s = s[1:]; s != "" && s[0] != quote; s = s[1:] {
			if quote == '"' && len(s) > 1 && s[0] == '\\' && strings.IndexByte("\"\\`$\n", s[1]) >= 0 {
				if s = s[1:]; s[0] == '\n' {
					continue
				}
			}
			b = append(b, s[0])
		}
		s = s[min(1, len(s)):]
	}
	keep := len(b) // what follows is trailing whitespace
	for ; s != "" && s[0] != '\n' && s[0] != '\r'; s = s[1:] {
		escaped := s[0] == '\\'
		if escaped {
			keep = len(b)
			if s = s[1:]; s == "" {
				break
			}
			if s[0] == '\n' || s[0] == '\r' {
				continue
			}
		}
		if b = append(b, s[0]); escaped || s[0] != ' ' && s[0] != '\t' {
			keep = len(b)
		}
	}
	return string(b[:keep]), s
}

// source applies the assignments of a shell file to env without running it.
// It fails on a line whose effect only a shell could tell.
func (e environment) source(path string, data []byte) error {
	code := string(data)
	if HasCarriageReturns(code) {
		return fmt.Errorf("%s: %w", path, ErrCarriageReturns)
	}
	file, err := ParseShell(code)
	if errors.Is(err, ErrTooDeep) {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err != nil {
		perr, _ := errors.AsType[syntax.ParseError](err) // its text may quote a secret
		return fmt.Errorf("%s:%d: this is not valid shell", path, perr.Pos.Line())
	}
	local := environment{}
	local.add(e.list()...)
	lookup := func(name string, _ bool) string { return local[name] }
	for _, stmt := range file.Stmts {
		if EndsInCarriageReturn(code, stmt) {
			return fmt.Errorf("%s:%d: %w", path, stmt.End().Line(), ErrCarriageReturns)
		}
		notPlain := fmt.Errorf("%s:%d: this is not a plain assignment, and only running it would show what it does", path, stmt.Pos().Line())
		assigns, export := assignments(stmt)
		if assigns == nil {
			return notPlain
		}
		for _, a := range assigns {
			if a.Name == nil || a.Append || a.Array != nil {
				return notPlain
			}
			name := a.Name.Value
			if !a.Naked {
				value, ok := ExpandWord(a.Value, lookup)
				if !ok {
					return notPlain
				}
				local[name] = value
			}
			if _, exported := e[name]; export || exported {
				e[name] = local[name]
			}
		}
	}
	return nil
}

func assignments(stmt *syntax.Stmt) (assigns []*syntax.Assign, export bool) {
	switch cmd := stmt.Cmd.(type) {
	case *syntax.DeclClause:
		if cmd.Variant.Value == "export" {
			return cmd.Args, true
		}
	case *syntax.CallExpr:
		if len(cmd.Args) == 0 {
			return cmd.Assigns, false
		}
	}
	return nil, false
}
