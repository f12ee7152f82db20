package secret

import (
	"slices"
	"strings"
)

const (
	// longestName and lookAhead bound what is read to judge one name and its value, which keeps the search linear.
	longestName = 128
	lookAhead   = 256

	schemeWords    = " bearer basic token bot apikey api-key negotiate ntlm "
	qualifierWords = " api secret access private "
	// participles may stand between a name and its colon, as in "Incorrect API key provided: x".
	participles = " provided given supplied used received sent is was "
	wideColon   = "："
)

// setCommands take a name, and then its value.
var setCommands = []string{"config set ", "configure set ", "setenv ", "setx "}

// separator is what joins a name to its value.
type separator int

const (
	noSeparator separator = iota
	byEquals              // NAME=x, name = x, name => x
	byColon               // name: x, which may as well be a sentence
	byFlag                // --name x
	bySpace               // name x, which is nearly always a sentence
)

// assignment is a secret-like name in a text, and the place where its value begins.
type assignment struct {
	name      string
	kind      nameKind
	separator separator
	start     int
	// inQuery means that the name is a URL's parameter, and inSentence that it is a plain word after another.
	inQuery, inSentence bool
	// isKey means that the name begins its line, indent columns in, and that a colon and white space follow, as in YAML.
	isKey  bool
	indent int
}

// findAssigned returns the values that follow secret-like names, in any of the ways that configs, headers, URLs and commands join them.
func findAssigned(text string) (found []span) {
	previous := ""
	for at := 0; at < len(text); {
		name := span{at, at + lengthWhile(text[at:], isNamePart)}
		if name.end == at {
			at++
			continue
		}
		at = name.end
		if a, ok := readAssignment(text, name, previous); ok {
			if value := a.value(text[a.start:]); value.end > value.start {
				found = append(found, span{a.start + value.start, a.start + value.end})
				at = a.start + value.end
			}
		}
		previous = text[name.start:name.end]
	}
	return found
}

// readAssignment reads the name at a place in text, which comes after the word previous, and what follows it.
func readAssignment(text string, at span, previous string) (assignment, bool) {
	before, name := text[:at.start], text[max(at.start, at.end-longestName):at.end]
	sep, rest := readSeparator(name, text[at.end:])
	if sep == bySpace {
		sep, rest = readSeparatorAfterSpace(before, name, rest)
	}
	if sep == noSeparator {
		return assignment{}, false
	}
	a := assignment{name: name, kind: kindOf(name), separator: sep, start: len(text) - len(rest)}
	a.inQuery = sep == byEquals && endsWithOneOf(before, "?&")
	a.inSentence = isPlainWord(name) && isPlainWord(previous) && strings.HasSuffix(before, previous+" ")
	switch {
	case sep != byEquals && endsWithOneOf(before, "/"), strings.HasSuffix(name, "."): // the end of a path, or of a sentence
		a.kind = ordinaryName
	case strings.EqualFold(name, "key") && inWordList(previous, qualifierWords), a.inQuery && a.kind == ambiguousName:
		a.kind = tokenName
	case strings.EqualFold(name, "pwd") && endsWithOneOf(before, ";"): // in a connection string
		a.kind = passwordName
	case a.inQuery && name == "code":
		a.kind = ambiguousName
	case a.kind == ambiguousName && sep != bySpace && isShortForPassword(lastWord(name)):
		a.kind = kindOfPass(name, rest)
	}
	if sep == byColon && a.kind != ordinaryName && (endsWithOneOf(text[:a.start], blanks) || startsWithOneOf(rest, "\r\n")) {
		a.indent, a.isKey = keyIndent(before)
	}
	return a, a.kind >= tokenName || a.kind == ambiguousName && sep != bySpace
}

// kindOfPass judges a name such as "pass", which may as well count or name tests, by the text that follows it.
func kindOfPass(name, rest string) nameKind {
	word := firstWord(rest)
	switch {
	case name == "PASS" && testName().MatchString(word):
		return ordinaryName
	case looksLikePassword(word), startsWithOneOf(rest, quotes) && hasAny(word, isLetter) && !inWordList(word, proseWords):
		return passwordName
	}
	return ambiguousName
}

// firstWord returns the first word of text, without quotes.
func firstWord(text string) string {
	ahead := strings.TrimLeft(text[:min(len(text), lookAhead)], " \t\r\n"+quotes)
	return ahead[:assignment{}.wordLength(ahead)]
}

// readSeparatorAfterSpace is readSeparator for a name that only a space joins to rest, as it does most words.
func readSeparatorAfterSpace(before, name, rest string) (separator, string) {
	ahead := rest[:min(len(rest), shortestRandom)]
	word := ahead[:lengthBefore(ahead, " \n")]
	switch {
	case strings.HasSuffix(word, ":") && inWordList(word[:len(word)-1], participles) && looksLikePassword(firstWord(rest[len(word):])):
		return byColon, strings.TrimLeft(rest[len(word):], blanks)
	case slices.ContainsFunc(setCommands, func(command string) bool { return strings.HasSuffix(before, command) }):
		return byFlag, rest
	case len(word) == shortestRandom: // long enough to look random
		return bySpace, rest
	case strings.Contains(name, "_") && looksLikePassword(word): // the name is no word of a sentence
		return byFlag, rest
	}
	return noSeparator, ""
}

// readSeparator returns how the text after a name joins it to a value, and the text from that value on.
func readSeparator(name, after string) (separator, string) {
	closed := strings.TrimLeft(after, quotes+"]")
	next := strings.TrimLeft(closed, blanks)
	skip := func(n int) string { return strings.TrimLeft(next[n:], blanks) }
	flag := len(name) > 1 && isFlag(name)
	switch {
	case strings.HasPrefix(next, "=="), strings.HasPrefix(next, "::"):
		return noSeparator, ""
	case strings.HasPrefix(next, "=>"), strings.HasPrefix(next, ":="):
		return byEquals, skip(2)
	case strings.HasPrefix(closed, "= ") && name == strings.ToUpper(name): // a variable that is empty
		return noSeparator, ""
	case strings.HasPrefix(next, "="):
		return byEquals, skip(1)
	case strings.HasPrefix(next, ":"):
		return byColon, skip(1)
	case strings.HasPrefix(next, wideColon):
		return byColon, skip(len(wideColon))
	case flag && closed != after && strings.HasPrefix(next, ",") && startsWithOneOf(skip(1), quotes): // in a list of arguments
		return byFlag, skip(1)
	case !startsWithOneOf(after, blanks):
		return noSeparator, ""
	case flag:
		return byFlag, next
	}
	return bySpace, next
}

// value returns the credential that text begins with. The span is empty when that is none.
func (a assignment) value(text string) span {
	ahead := text[:min(len(text), lookAhead)]
	switch {
	case a.separator == byColon && startsWithOneOf(text, "\r\n"):
		return a.valueBelow(text, ahead)
	case a.separator == bySpace || a.kind == ambiguousName:
		return a.randomValue(text, ahead)
	case startsWithOneOf(text, quotes):
		if s := quoted(ahead); a.isQuotedCredential(ahead[s.start:s.end]) {
			return quoted(text)
		}
		return span{}
	case strings.HasPrefix(text, "[") && !strings.HasPrefix(text, Redacted):
		if !isPlaceholder(ahead[1:lengthBefore(ahead, "]\n")]) {
			return span{1, lengthBefore(text, "]\n")}
		}
		return span{}
	case a.separator == byColon && startsWithOneOf(text, "|>") && strings.Trim(ahead[:lengthBefore(ahead, "\r\n")], "|>+- ") == "":
		return indentedBlock(text)
	case strings.HasPrefix(text, "{") && startsWithOneOf(text[1:], quotes): // an object, whose keys are judged one by one
		return span{}
	}
	return a.bareValue(text, ahead)
}

func (a assignment) isQuotedCredential(content string) bool {
	// After a prompt such as "Password: ", the quote closes a string and opens none.
	return !isPlaceholder(content) && !startsWithOneOf(content, " ") && (a.separator != byFlag || !strings.HasPrefix(content, "-"))
}

func (a assignment) randomValue(text, ahead string) span {
	start := 0
	if startsWithOneOf(text, quotes) {
		start = 1
	}
	if !looksRandom(ahead[start : start+a.wordLength(ahead[start:])]) {
		return span{}
	}
	return span{start, start + a.wordLength(text[start:])}
}

func (a assignment) bareValue(text, ahead string) span {
	word := ahead[:a.wordLength(ahead)]
	next := len(ahead) - len(strings.TrimLeft(ahead[len(word):], blanks))
	twoWords := next > len(word) && a.wordLength(ahead[next:]) > 0
	line := strings.TrimRight(ahead[:lengthBefore(ahead, "\r\n")], blanks)
	switch {
	case a.fillsLine(line):
		return span{0, restOfLine(text)}
	case twoWords && inWordList(word, schemeWords) && !inWordList(ahead[next:next+a.wordLength(ahead[next:])], proseWords):
		return span{next, next + a.wordLength(text[next:])}
	case isPlaceholder(word), a.separator == byFlag && word[0] == '-', a.separator != byEquals && inWordList(word, proseWords):
		return span{}
	case twoWords && strings.HasSuffix(strings.ToLower(a.name), "authorization") && isUpper(word[0]): // a scheme that is not listed
		return span{0, next + a.wordLength(text[next:])}
	case a.separator == byColon && a.kind == tokenName && a.isComment(word, twoWords):
		return span{}
	case a.separator == byColon && a.kind == passwordName && hasOnly(line, func(c byte) bool { return isLetter(c) || c == ' ' }):
		return span{0, len(line)}
	}
	return span{0, a.wordLength(text)}
}

// isComment reports whether word, after a token's name and a colon, says something about the token.
func (a assignment) isComment(word string, goesOn bool) bool {
	return isAmount(word) && (a.inSentence || goesOn) || isPlainWord(word) && a.inSentence && goesOn
}

// wordLength measures the unquoted value that text begins with, without the punctuation of what surrounds it.
func (a assignment) wordLength(text string) int {
	end := 0
	for end < len(text) && !a.endsWord(text[end], text[end+1:]) {
		end++
	}
	word := strings.TrimRight(text[:end], ".,;:")
	for _, pair := range []string{"}{", "][", ")(", "}{"} {
		if !strings.Contains(word, pair[1:]) {
			word = strings.TrimRight(word, pair[:1])
		}
	}
	return len(word)
}

// endsWord reports whether c, which rest follows, is past the end of an unquoted value.
func (a assignment) endsWord(c byte, rest string) bool {
	switch {
	case c <= ' ', a.inQuery && isOneOf(c, "&#"):
		return true
	case c == '\\':
		return startsWithOneOf(rest, `nrtu\`+quotes)
	case isOneOf(c, quotes):
		return rest == "" || !isAlphanumeric(rest[0])
	case isOneOf(c, "&;,"):
		return startsWithOneOf(rest, quotes) || startsWithOneOf(rest[lengthWhile(rest, isNamePart):], "=")
	}
	return false
}

// quoted returns the inside of the string that text begins with. One that is never closed ends with its line.
func quoted(text string) span {
	if triple := strings.Repeat(text[:1], 3); strings.HasPrefix(text, triple) {
		inside, _, _ := strings.Cut(text[3:], triple)
		return span{3, 3 + len(inside)}
	}
	end := 1
	for ; end < len(text) && text[end] != text[0] && text[end] != '\n'; end++ {
		if text[end] == '\\' {
			end++
		}
	}
	return span{1, min(end, len(text))}
}
