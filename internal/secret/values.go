package secret

import (
	"strings"
	"unicode/utf8"

	"github.com/clawsup/clawsup/internal/pattern"
)

const (
	// shortestRandom is the length from which letters mixed with digits are unlikely to be a word.
	shortestRandom = 16
	// shortestPassword is the same for a value whose name suggests a password.
	shortestPassword = 7

	switchWords = " true false yes no on off none null nil undefined unset empty redacted hidden "
	// proseWords begin what an error says about a credential, where the credential itself could stand.
	proseWords = " a an the this that it its is was has have had are be must may can cannot can't could should " +
		"does did do not or and to for " +
		"of in from with when if as at by you your please try use see set run flag option argument value instead requires needs " +
		"ok valid invalid expired revoked missing required malformed incorrect wrong bad unknown unexpected expected unauthorized " +
		"unauthenticated forbidden denied rejected refused failed failure error unable too permission access authentication " +
		"open read stat exit timeout timed connection context command found present configured provided refreshed accepted " +
		"string number object eof zero_work missed skipped "
)

var (
	path        = pattern.New(`^(?:(?:~|\.\.?)/|/(?:[a-z0-9._-]+|Users|Library|Volumes|Applications)(?:/|$))[^+=]*$`)
	quantity    = pattern.New(`^(?:\d[\d.,:/%+-]*(?:[nµm]?s|[hmTZ])?)+$`)
	testName    = pattern.New(`^(?:[Tt]est|Example|Fuzz|Benchmark)|^[\w/-]+\.[a-z]{1,4}$`)
	placeholder = pattern.New(`^(?:\$[A-Z_][A-Z0-9_]*$|\$[{(]|\{\{|<[A-Za-z _-]+>?$)`)
)

// isPlaceholder reports whether a value under a secret's name is a switch, a path, a reference or a blank, and so not a credential.
func isPlaceholder(value string) bool {
	isPunctuation := !hasAny(value, func(c byte) bool { return isAlphanumeric(c) || c >= utf8.RuneSelf })
	switch {
	case isPunctuation && len(value) < shortestKnown, strings.Trim(value, "*•….-") == "", inWordList(value, switchWords):
		return true
	case startsWithOneOf(value, "/~."):
		return path().MatchString(value)
	}
	return startsWithOneOf(value, "${<") && placeholder().MatchString(value)
}

// looksRandom reports whether value could be a key that a machine made up.
func looksRandom(value string) bool {
	isKeyPart := func(c byte) bool { return isNamePart(c) || isOneOf(c, "+/=~%") }
	return len(value) >= shortestRandom && hasOnly(value, isKeyPart) && hasLettersAndDigits(value) && !isPlaceholder(value)
}

// looksLikePassword reports whether word could be a password that a person made up, and is no number, time or word.
func looksLikePassword(word string) bool {
	return len(word) >= shortestPassword && hasLettersAndDigits(word) && !strings.ContainsAny(word, blanks) &&
		!isPlaceholder(word) && !quantity().MatchString(word)
}

// isPlainWord reports whether word is spelt as one in a sentence is.
func isPlainWord(word string) bool {
	return word != "" && len(word) < shortestRandom && isLetter(word[0]) && hasOnly(word[1:], isLower)
}

// isAmount reports whether word is a small number, perhaps with a unit.
func isAmount(word string) bool {
	number := strings.TrimRight(word, "ms")
	return number != "" && len(number) <= 5 && hasOnly(number, func(c byte) bool { return isDigit(c) || c == '.' })
}
