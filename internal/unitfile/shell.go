package unitfile

import (
	"errors"
	"io"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxCalls is how deep the shell parser may recurse. Each level of nesting takes it about ten calls.
const maxCalls = 10_000

var (
	// ErrTooDeep is the fault of shell code that would exhaust the memory of its reader.
	ErrTooDeep = errors.New("it is nested too deeply")
	// ErrCarriageReturns is the fault of shell code with the line ends of Windows or an old Mac.
	ErrCarriageReturns = errors.New("it has lines that end in carriage returns, which a shell takes for part of a word")
)

// ParseShell parses shell code, and fails with ErrTooDeep where that would take too much memory.
func ParseShell(code string) (*syntax.File, error) {
	source := &shallowReader{Reader: strings.NewReader(code)}
	file, err := syntax.NewParser().Parse(source, "")
	if source.tooDeep {
		return nil, ErrTooDeep
	}
	return file, err
}

// shallowReader fails once its caller has recursed too far. The parser has no limit of its own, and
// counting brackets would take a second parser. It reads a kilobyte at a time, wherever it has got to.
type shallowReader struct {
	io.Reader
	tooDeep bool
}

func (r *shallowReader) Read(p []byte) (int, error) {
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
