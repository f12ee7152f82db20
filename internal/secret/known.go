package secret

import "strings"

const (
	// shortest is the length below which a known value would match ordinary words.
	shortest = 4
	// shortestLine is the same for one line of a value that has several.
	shortestLine = 16
	// shortestStub is the same for what is left of a value that another program has cut.
	shortestStub = 6

	ellipsis = "…"
)

// findKnown returns where the known values are in text, whole or in part.
func findKnown(text string, known []Value) (found []span) {
	wasCut := strings.Contains(text, ellipsis)
	for _, v := range known {
		value := strings.TrimSpace(v.Reveal())
		if len(value) < shortest {
			continue
		}
		found = appendOccurrences(found, text, value)
		if strings.Contains(value, " ") { // as a URL's query spells it
			found = appendOccurrences(found, text, strings.ReplaceAll(value, " ", "+"))
		}
		if strings.Contains(value, "\n") {
			found = appendLines(found, text, value)
		}
		if wasCut && len(value) > shortestStub {
			found = appendStubs(found, text, value)
		}
	}
	return found
}

func appendLines(found []span, text, value string) []span {
	for line := range strings.Lines(value) {
		if line := strings.TrimSpace(line); len(line) >= shortestLine {
			found = appendOccurrences(found, text, line)
		}
	}
	return found
}

// appendStubs finds the beginnings of value that end in an ellipsis, as the gateway leaves them when it cuts a long text.
func appendStubs(found []span, text, value string) []span {
	for _, s := range appendOccurrences(nil, text, value[:shortestStub]) {
		for s.end < len(text) && s.end-s.start < len(value) && text[s.end] == value[s.end-s.start] {
			s.end++
		}
		if strings.HasPrefix(text[s.end:], ellipsis) {
			found = append(found, s)
		}
	}
	return found
}
