package config

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/secret"
)

// Problem is one fault in the config. It never quotes a secret.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line,omitempty"`
	Key     string `json:"key,omitempty"`
	Message string `json:"message"`
}

func (p Problem) String() string {
	place := p.File
	if p.Line > 0 {
		place = fmt.Sprintf("%s, line %d", p.File, p.Line)
	}
	if p.Key != "" {
		place += ": " + p.Key
	}
	return place + ": " + p.Message
}

// Problems is every fault in a config, one to a line.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// document is one config file as it was written: where each key stands, and what is wrong.
type document struct {
	path string
	// lines is by lower-case key, with the index of each entry: "job[0].expect.file".
	lines    map[string]int
	problems Problems

	secretFiles secretFiles
	secretsRead map[string]secret.Value // by the path of their file
}

var entryIndex = pattern.New(`\[\d+\]`)

func (d *document) problemAt(line int, key, message string) Problem {
	return Problem{File: d.path, Line: line, Key: entryIndex().ReplaceAllString(key, ""), Message: message}
}

// lineNear returns the line of key, or of the nearest table around it that is in the file.
func (d *document) lineNear(key string) int {
	for d.lines[key] == 0 && strings.Contains(key, ".") {
		key = key[:strings.LastIndex(key, ".")]
	}
	return d.lines[key]
}

func (d *document) syntaxProblem(data []byte, err error) Problem {
	p := Problem{File: d.path, Message: "is not valid TOML: " + strings.TrimPrefix(err.Error(), "toml: ")}
	decode, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return p
	}
	line, column := decode.Position()
	p.Line = line
	lines := bytes.SplitN(data, []byte("\n"), line+1)
	if line < 1 || line > len(lines) || column < 1 || column > len(lines[line-1]) {
		return p
	}
	// The decoder names only the first byte of a typographic space or quote.
	if r, _ := utf8.DecodeRune(lines[line-1][column-1:]); r > unicode.MaxASCII && (unicode.IsSpace(r) || unicode.IsPunct(r)) {
		p.Message = fmt.Sprintf("is not valid TOML: it has %#U in column %d; type a plain space, quote or sign there", r, column)
	}
	return p
}
