package unitfile

import (
	"errors"
	"io"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// maxCalls is how deep the shell parser may recurse. Each level of nesting takes it about ten calls.
const maxCalls = 10_000

var (
	// ErrTooDeep means that shell code would exhaust the memory of its reader.
	ErrTooDeep = errors.New("it is nested too deeply")
	// ErrCarriageReturns means that shell code has the line ends of Windows or an old Mac.
	ErrCarriageReturns = errors.New("it has lines that end in carriage returns, which a shell takes for part of a word")
)

// ParseShell parses shell code, and fails with ErrTooDeep where that would take too much memory.
func ParseShell(code string) (*syntax.File, error) {
	source := &depthLimitedReader{Reader: strings.NewReader(code)}
	file, err := syntax.NewParser().Parse(source, "")
	if source.tooDeep {
		return nil, ErrTooDeep
	}
	return file, err
}

// depthLimitedReader fails once its caller has recursed too far. The parser has no limit of its own, and
// counting brackets would take a second parser. It reads a kilobyte at a time, wherever it has got to.
type depthLimitedReader struct {
	io.Reader
	tooDeep bool
}

func (r *depthLimitedReader) Read(p []byte) (int, error) {
	if runtime.Callers(maxCalls, make([]uintptr, 1)) > 0 {
		r.tooDeep = true
		return 0, ErrTooDeep
	}
	return r.Reader.Read(p)
}

// HasCarriageReturns reports whether the lines of text end in CR or CRLF. One inside a line does not count.
func HasCarriageReturns(text string) bool {
	feeds := strings.Count(text, "\n")
	return feeds <= 1 && strings.Count(text, "\r") > feeds || 2*strings.Count(text, "\r\n") > feeds
}

// EndsInCarriageReturn reports whether a CR follows a statement of code. The parser takes it for a space, and a shell does not.
func EndsInCarriageReturn(code string, stmt *syntax.Stmt) bool {
	end := min(int(stmt.End().Offset()), len(code)) // the parser may put it on either side of the CR
	return strings.HasSuffix(code[:end], "\r") || strings.HasPrefix(code[end:], "\r")
}

// ExpandWord returns the value of a shell word made only of text, quotes and
// variables. It is false for any other word, which only running could tell.
// lookup is told whether the word has a default for the variable.
func ExpandWord(word *syntax.Word, lookup func(name string, hasDefault bool) string) (string, bool) {
	if word == nil {
		return "", true
	}
	defaults := map[string]bool{}
	if !plainParts(word.Parts, defaults) {
		return "", false
	}
	size := 0
	cfg := &expand.Config{Env: expand.FuncEnviron(func(name string) string {
		if size > MaxSize {
			return ""
		}
		value := lookup(name, defaults[name])
		size += len(value)
		return value
	})}
	value, err := expand.Literal(cfg, &syntax.Word{Parts: quoteEscapes(word.Parts)})
	return value, err == nil && size <= MaxSize
}

// quoteEscapes turns each unquoted \x into 'x', because expand.Literal would keep the backslash.
func quoteEscapes(parts []syntax.WordPart) []syntax.WordPart {
	var out []syntax.WordPart
	for _, part := range parts {
		for lit, ok := part.(*syntax.Lit); ok; lit, ok = part.(*syntax.Lit) {
			before, after, _ := strings.Cut(lit.Value, `\`)
			if after == "" {
				break
			}
			out = append(out, &syntax.Lit{Value: before}, &syntax.SglQuoted{Value: after[:1]})
			part = &syntax.Lit{Value: after[1:]}
		}
		out = append(out, part)
	}
	return out
}

// plainParts reports whether parts can be expanded, and notes the variables that have a default.
func plainParts(parts []syntax.WordPart, defaults map[string]bool) bool {
	for _, part := range parts {
		var plain bool
		switch p := part.(type) {
		case *syntax.Lit, *syntax.SglQuoted:
			plain = true
		case *syntax.DblQuoted:
			plain = plainParts(p.Parts, defaults)
		case *syntax.ParamExp:
			plain = p.Param != nil && !p.Excl && !p.Length && p.Index == nil && p.Slice == nil && p.Repl == nil
			if plain && p.Exp != nil {
				defaults[p.Param.Value] = true
				isDefault := p.Exp.Op == syntax.DefaultUnset || p.Exp.Op == syntax.DefaultUnsetOrNull
				plain = isDefault && (p.Exp.Word == nil || plainParts(p.Exp.Word.Parts, defaults))
			}
		}
		if !plain {
			return false
		}
	}
	return true
}
