package secret

import (
	"cmp"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/prose"
)

const (
	// maxLayers is how many forms of a text are searched: itself, and three nested decodings.
	maxLayers = 4
	// maxRounds bounds the work on a text in which each secret that is hidden reveals another.
	maxRounds = 8
	// longestLine is where each of several masked lines is cut, in characters.
	longestLine = 1000
)

// Excerpt makes text from another program fit to store, show and send. It masks, and only then cuts to limit characters.
func Excerpt(text string, limit int, known ...Value) string {
	return prose.Truncate(prose.Printable(strings.TrimSpace(Mask(text, known...))), limit)
}

// ExcerptLine is an Excerpt on one line.
func ExcerptLine(text string, limit int, known ...Value) string {
	// The joined lines are masked again, since a name on one may now stand before its value on the next.
	return Excerpt(prose.OneLine(Mask(text, known...)), limit, known...)
}

// MaskLines masks lines as one text, since a secret such as a private key can span them, and then cuts each.
func MaskLines(lines []string, known ...Value) []string {
	if len(lines) == 0 {
		return nil
	}
	masked := strings.Split(Mask(strings.Join(lines, "\n"), known...), "\n")
	for i, line := range masked {
		masked[i] = prose.Truncate(line, longestLine)
	}
	return masked
}

// Mask returns text without terminal escapes, the known values, and anything in the usual shapes of a credential.
// It finds them in JSON strings and URL encoding too. Masking its result changes nothing, and its time is linear.
func Mask(text string, known ...Value) string {
	for range maxRounds {
		plain := withoutTerminalEscapes(text)
		masked := redact(plain, findInLayers(plain, known, maxLayers))
		if masked == text {
			return text
		}
		text = masked
	}
	return Redacted
}

// span is the bytes of a text from start up to end.
type span struct{ start, end int }

// findInLayers returns where text has secrets, as it stands and once it is decoded.
func findInLayers(text string, known []Value, layers int) []span {
	found := slices.Concat(findKnown(text, known), findAssigned(text), findKeys(text), findByRules(text))
	if layers == 1 {
		return found
	}
	if inner, changed := decode(text); changed {
		for _, s := range findInLayers(inner.text, known, layers-1) {
			found = append(found, inner.source(s))
		}
	}
	return found
}

// redact replaces each span, and joins those that overlap each other or an earlier replacement.
func redact(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	spans = appendOccurrences(spans, text, Redacted)
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	done := 0
	for _, s := range spans {
		if s.start >= done {
			out.WriteString(text[done:s.start])
			out.WriteString(Redacted)
		}
		done = max(done, s.end)
	}
	out.WriteString(text[done:])
	return out.String()
}

func appendOccurrences(found []span, text, part string) []span {
	for at := 0; ; {
		skip := strings.Index(text[at:], part)
		if skip < 0 {
			return found
		}
		at += skip + len(part)
		found = append(found, span{at - len(part), at})
	}
}
