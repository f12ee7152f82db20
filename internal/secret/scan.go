package secret

import "strings"

const (
	blanks = " \t"
	quotes = "\"'`"
)

func isLower(c byte) bool  { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return isLower(c) || isUpper(c) }

func isAlphanumeric(c byte) bool { return isLetter(c) || isDigit(c) }

// isNamePart reports whether c can be in the name of a variable, flag, header or config key.
func isNamePart(c byte) bool { return isAlphanumeric(c) || c == '_' || c == '-' || c == '.' }

func isOneOf(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }

// lengthWhile counts the bytes at the start of text that are accepted.
func lengthWhile(text string, accept func(byte) bool) int {
	for i := range len(text) {
		if !accept(text[i]) {
			return i
		}
	}
	return len(text)
}

// lengthBefore counts the bytes before the first of stops, or all of them.
func lengthBefore(text, stops string) int {
	return lengthWhile(text, func(c byte) bool { return !isOneOf(c, stops) })
}

func hasAny(text string, accept func(byte) bool) bool {
	return lengthWhile(text, func(c byte) bool { return !accept(c) }) < len(text)
}

func hasOnly(text string, accept func(byte) bool) bool { return lengthWhile(text, accept) == len(text) }

func startsWithOneOf(text, set string) bool { return text != "" && isOneOf(text[0], set) }

func endsWithOneOf(text, set string) bool { return text != "" && isOneOf(text[len(text)-1], set) }

// inWordList reports whether word, in any case, is in a list of lower-case words that each have a space on either side.
func inWordList(word, list string) bool { return strings.Contains(list, " "+strings.ToLower(word)+" ") }
