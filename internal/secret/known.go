package secret

import "strings"

const (
	// shortestKnown is the length below which a known value would match ordinary words.
	shortestKnown = 4
	// shortestLine is the same for one line of a value that has several.
	shortestLine = 16
	// shortestPrefix is the same for what is left of a value that another program has cut.
	shortestPrefix = 6

	ellipsis = "…"
)

// findKnown returns where the known values are in text, whole or in part.
func findKnown(text string, known []Value) (found []span) {
	wasCut := strings.Contains(text, ellipsis)
	for _, v := range known {
		value := strings.TrimSpace(v.Reveal())
		if len(value) < shortestKnown {
			continue
		}
		found = appendOccurrences(found, text, value)
		if strings.Contains(value, " ") { // as a URL's query spells it
			found = appendOccurrences(found, text, strings.ReplaceAll(value, " ", "+"))
		}
		for line := range strings.Lines(value) {
			if line := strings.TrimSpace(line); line != value && len(line) >= shortestLine {
				found = appendOccurrences(found, text, line)
			}
		}
		if wasCut && len(value) > shortestPrefix {
			found = appendCutPrefixes(found, text, value)
		}
	}
	return found
}

// appendCutPrefixes finds the beginnings of value that end in an ellipsis, as the gateway leaves them when it cuts a long text.
func appendCutPrefixes(found []span, text, value string) []span {
	for _, s := range appendOccurrences(nil, text, value[:shortestPrefix]) {
		for s.end < len(text) && s.end-s.start < len(value) && text[s.end] == value[s.end-s.start] {
			s.end++
		}
		if strings.HasPrefix(text[s.end:], ellipsis) {
			found = append(found, s)
		}
	}
	return found
}
