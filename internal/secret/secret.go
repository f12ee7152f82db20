// Package secret keeps credentials out of logs, errors and reports.
package secret

import (
	"cmp"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/pattern"
)

const hidden = "[secret]"

// Value is a credential. However it is printed or encoded, it shows as "[secret]".
type Value string

// Reveal returns the credential, for the one place that sends it.
func (v Value) Reveal() string { return string(v) }

func (v Value) String() string { return hidden }

// GoString hides the value from %#v.
func (v Value) GoString() string { return hidden }

// MarshalText hides the value from JSON and from slog.
func (v Value) MarshalText() ([]byte, error) { return []byte(hidden), nil }

// shortest is the length below which a known value would match ordinary words.
const shortest = 4

const secretWord = `(?:token|secret|passw(?:or)?d|passphrase|api[_-]?key|access[_-]?key|private[_-]?key|credentials?)`

var (
	secretName = pattern.New(`(?i)(?:` + secretWord + `|[_-]key|[_-]pass|webhook(?:[_-]?url)?)$`)

	// Each shape keeps its first group and hides the rest of the match.
	shapes = []pattern.Lazy{
		pattern.New(`(?i)(\bbearer\s+|\bauthorization["']?\s*[:=]\s*["']?basic\s+)[\w.~+/=-]{8,}`),
		pattern.New(`(?i)(` + secretWord + `["']?\s*[:=]\s*)(?:"[^"]*"|'[^']*')`),
		pattern.New(`(?i)((?:` + secretWord + `|[?&_]key)=|--[\w-]*` + secretWord + `\s+)[^\s&"'\[]+`),
		pattern.New(`(://[^/\s:@]*:)[^/\s@]+@`),
		pattern.New(`(/bot)\d+:[\w-]+`),
		pattern.New(`(/api/webhooks/|hooks\.slack\.com/|/bot/v2/hook/|hc-ping\.com/)[\w/-]+`),
		pattern.New(`()\b(?:sk-[\w-]{16,}|xox[a-z]-[\w-]{10,}|gh[pousr]_\w{20,}|\d{8,10}:[\w-]{35})`),
	}
)

// Named reports whether a variable, flag or config key of this name holds a credential.
func Named(key string) bool { return secretName.MatchString(key) }

// Mask returns text without the known values, and without anything in the usual shapes of a credential.
func Mask(text string, known ...Value) string {
	// Longest first, so that a URL is hidden whole before the token inside it.
	for _, v := range slices.SortedFunc(slices.Values(known), func(a, b Value) int { return cmp.Compare(len(b), len(a)) }) {
		if len(v) >= shortest {
			text = strings.ReplaceAll(text, string(v), hidden)
		}
	}
	for _, shape := range shapes {
		text = shape.ReplaceAllString(text, "${1}"+hidden)
	}
	return text
}
