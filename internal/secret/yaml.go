package secret

import (
	"slices"
	"strings"
)

// keyIndent returns the column of a name that begins its line, as a YAML key does, given the text before the name.
func keyIndent(before string) (indent int, beginsLine bool) {
	unquoted := strings.TrimRight(before, quotes)
	lead := strings.TrimRight(unquoted, blanks+"-")
	if lead != "" && !endsWithOneOf(lead, "\r\n") {
		return 0, false
	}
	return len(unquoted) - len(lead), true
}

// fillsLine reports whether the value that line begins with is a password of several words, as YAML allows without quotes.
func (a assignment) fillsLine(line string) bool {
	first := line[:a.wordLength(line)]
	// A one-line excerpt is masked again once its lines are joined, and a hidden value may then run into the next line.
	if a.kind != passwordName || !a.isKey || isPlaceholder(first) || strings.HasPrefix(line, Redacted) {
		return false
	}
	return !isProse(line)
}

// isProse reports whether line says something about a credential, and has no word that could be one.
func isProse(line string) bool {
	first := strings.TrimRight(line[:lengthBefore(line, blanks)], ".,;:"+quotes)
	return inWordList(first, proseWords) && !slices.ContainsFunc(strings.Fields(line), looksLikePassword)
}

// restOfLine measures the first line of text. One that was decoded from JSON ends with its string.
func restOfLine(text string) int {
	end := 0
	for end < len(text) && !isOneOf(text[end], "\r\n") && (text[end] != '"' || !startsWithOneOf(text[end+1:], ",}]")) {
		end++
	}
	return len(strings.TrimRight(text[:end], blanks))
}

// valueBelow returns the value that is indented under its name. text begins with the end of the name's line.
func (a assignment) valueBelow(text, ahead string) span {
	below := ahead[min(lengthBefore(ahead, "\n")+1, len(ahead)):]
	content := strings.TrimLeft(below, blanks)
	start, line := len(ahead)-len(content), content[:restOfLine(content)]
	switch {
	case len(below)-len(content) <= a.indent, line == "", isPlaceholder(line), isProse(line), isMapping(line):
		return span{}
	case !a.isKey && !looksLikePassword(strings.Trim(line, quotes)):
		return span{}
	case startsWithOneOf(line, quotes):
		inside := quoted(text[start:])
		return span{start + inside.start, start + inside.end}
	case a.kind == ambiguousName && !looksRandom(line):
		return span{}
	}
	return indentedBlock(text)
}

// isMapping reports whether line opens a collection, whose keys are judged one by one, or is a comment.
func isMapping(line string) bool {
	entry := strings.TrimLeft(line, "- "+quotes)
	afterKey := strings.TrimLeft(entry[lengthWhile(entry, isNamePart):], quotes)
	return afterKey == ":" || strings.HasPrefix(afterKey, ": ") || strings.HasPrefix(line, "# ") || startsWithOneOf(line, "{")
}

// indentedBlock returns the indented lines after the first line of text.
func indentedBlock(text string) span {
	start := min(lengthBefore(text, "\n")+1, len(text))
	indent := text[start : start+lengthWhile(text[start:], func(c byte) bool { return isOneOf(c, blanks) })]
	block := span{start + len(indent), start}
	for at := start; indent != "" && at < len(text) && strings.HasPrefix(text[at:], indent); at = block.end + 1 {
		block.end = at + lengthBefore(text[at:], "\n")
	}
	block.end = len(strings.TrimSuffix(text[:block.end], "\r"))
	return block
}
