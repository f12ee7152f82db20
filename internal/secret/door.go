package secret

import (
	"strings"

	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/prose"
)

var colours = pattern.New("\x1b\\[[0-9;]*m")

// Excerpt makes foreign text fit to store, show and send. It strips colour, masks, and only then cuts to limit characters.
func Excerpt(text string, limit int, known ...Value) string {
	return prose.Cut(prose.Printable(strings.TrimSpace(Mask(colours.ReplaceAllString(text, ""), known...))), limit)
}

// Line is an Excerpt on one line.
func Line(text string, limit int, known ...Value) string {
	return prose.Cut(prose.Line(Excerpt(text, len(text)*2+len(hidden), known...)), limit)
}

// InEnvironment returns the values of the variables, given as NAME=VALUE, that have secret-like names.
func InEnvironment(env []string) []Value {
	var found []Value
	for _, pair := range env {
		if name, value, _ := strings.Cut(pair, "="); Named(name) {
			found = append(found, Value(value))
		}
	}
	return found
}
