package unitfile

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/clawsup/clawsup/internal/pattern"
)

// parseEnvironmentFile reads a systemd EnvironmentFile. It is not shell:
// nothing is expanded, and a line that starts with "export" is dropped.
func parseEnvironmentFile(s string) []string {
	var entries []string
	for {
		s = strings.TrimLeft(s, whitespace)
		stops := "=\n\r"
		if strings.HasPrefix(s, "#") || strings.HasPrefix(s, ";") {
			stops = "\n\r"
		}
		end := strings.IndexAny(s, stops)
		if end < 0 {
			return entries
		}
		name, isAssignment := strings.TrimRight(s[:end], whitespace), s[end] == '='
		s = s[end+1:]
		if !isAssignment {
			continue
		}
		quoted, rest := cutQuoted(s)
		plain, rest := cutUnquoted(rest)
		if syntax.ValidName(name) {
			entries = append(entries, name+"="+quoted+plain)
		}
		s = rest
	}
}

var shellAssignment = pattern.New(`(?:^|[\r\n])[ \t]*(?:export[ \t]+|\x{feff})(\w+)=`)

// IgnoredVariables names the variables of an EnvironmentFile setting that systemd passes
// over, because "export" or a byte order mark comes before them.
func (u *Unit) IgnoredVariables(s Setting) (file string, names []string) {
	file, _ = u.Expand(strings.TrimPrefix(s.Value, "-"))
	data, _ := u.manager.ReadFile(file) // Environment reports that
	taken := parseEnvironmentFile(string(data))
	for _, m := range shellAssignment().FindAllStringSubmatch(string(data), 10) {
		if Getenv(taken, m[1]) == "" {
			names = append(names, m[1])
		}
	}
	return file, names
}

// cutQuoted reads the quoted pieces that begin a value. There may be any number, and they may span lines.
func cutQuoted(s string) (value, rest string) {
	var b []byte
	for s = strings.TrimLeft(s, " \t"); s != "" && (s[0] == '"' || s[0] == '\''); s = strings.TrimLeft(s, " \t") {
		quote := s[0]
		for s = s[1:]; s != "" && s[0] != quote; s = s[1:] {
			if quote == '"' && len(s) > 1 && s[0] == '\\' && strings.IndexByte("\"\\`$\n", s[1]) >= 0 {
				s = s[1:]
				if s[0] == '\n' {
					continue
				}
			}
			b = append(b, s[0])
		}
		s = s[min(1, len(s)):]
	}
	return string(b), s
}

// cutUnquoted reads plain text to the end of the line, which a backslash continues.
func cutUnquoted(s string) (value, rest string) {
	var b []byte
	keep := 0 // what follows is trailing whitespace
	for escaped := false; s != ""; s = s[1:] {
		c := s[0]
		switch lineEnd := c == '\n' || c == '\r'; {
		case lineEnd && !escaped:
			return string(b[:keep]), s
		case !lineEnd && (escaped || c != '\\'):
			b = append(b, c)
		}
		if escaped || c != ' ' && c != '\t' {
			keep = len(b)
		}
		escaped = !escaped && c == '\\'
	}
	return string(b[:keep]), ""
}

// source applies the assignments of a shell file to e without running it.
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
	local := maps.Clone(e)
	for _, stmt := range file.Stmts {
		if EndsInCarriageReturn(code, stmt) {
			return fmt.Errorf("%s:%d: %w", path, stmt.End().Line(), ErrCarriageReturns)
		}
		if !e.assign(stmt, local) {
			return fmt.Errorf("%s:%d: this is not a plain assignment, and only running it would show what it does", path, stmt.Pos().Line())
		}
	}
	return nil
}

// assign applies stmt to the shell's local variables, and copies those that are exported to e.
// It is false for anything but plain assignments.
func (e environment) assign(stmt *syntax.Stmt, local environment) bool {
	assigns, export := assignments(stmt)
	for _, a := range assigns {
		if a.Name == nil || a.Append || a.Array != nil {
			return false
		}
		name := a.Name.Value
		if !a.Naked {
			value, ok := ExpandWord(a.Value, func(name string, _ bool) string { return local[name] })
			if !ok {
				return false
			}
			local[name] = value
		}
		if _, exported := e[name]; export || exported {
			e[name] = local[name]
		}
	}
	return assigns != nil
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
