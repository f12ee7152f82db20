package secret

import (
	"slices"
	"strings"
)

// nameKind is what a name says of its value.
type nameKind int

const (
	ordinaryName nameKind = iota
	// ambiguousName, such as "key" or TOKEN_PROD, holds a credential only if its value looks like one.
	ambiguousName
	// tokenName holds a credential that a machine made up, and passwordName one that may be plain words.
	tokenName
	passwordName
)

// The endings of names, in lower case and without their separators.
var (
	passwordEndings = []string{"password", "passwd", "passphrase", "passcode"}
	tokenEndings    = []string{
		"token", "secret", "credential", "credentials", "authorization", "webhook", "webhookurl", "apikey", "apikeys", "accesskey",
		"privatekey", "secretkey", "signingkey", "encryptkey", "encryptionkey", "masterkey", "accountkey", "authkey", "appkey",
		"basicauth", "sentrydsn",
	}
)

// Whole words of names.
const (
	shortPasswordWords = " pass pwd pw "
	// otherPassWords end as DBPASS does, and mean something else.
	otherPassWords = " bypass compass encompass surpass trespass overpass underpass lowpass highpass bandpass multipass onepass " +
		"twopass firstpass subpass renderpass xpass nopass askpass getpass gopass keepass lastpass oldpwd "
	shortTokenWords = " key pat "
	ambiguousWords  = " auth jwt sig signature cookie sid sessionid dsn "
	secretWords     = " token secret password apikey key "
	// A name that has one of harmlessWords before its "key", or after its secret word, is about something else.
	harmlessWords = " public pub session idempotency cache sort partition primary foreign object routing config host " +
		"id name file path dir url uri env type count limit hash fingerprint at expires "
)

// IsSecretName reports whether a variable, flag or config key of this name holds a credential.
func IsSecretName(name string) bool { return kindOf(name) >= tokenName }

func kindOf(name string) nameKind {
	words := wordsOf(name)
	if len(words) == 0 || strings.HasPrefix(name, "--no-") {
		return ordinaryName
	}
	joined, last := strings.Join(words, ""), words[len(words)-1]
	ends := func(ending string) bool { return strings.HasSuffix(joined, ending) }
	qualified := len(words) > 1
	runTogether := !inWordList(last, shortPasswordWords) && name == strings.ToUpper(name)
	switch {
	case slices.ContainsFunc(passwordEndings, ends), isShortForPassword(last) && (qualified || runTogether || name[0] == '-'):
		return passwordName
	case slices.ContainsFunc(tokenEndings, ends):
		return tokenName
	case inWordList(last, harmlessWords), last == "key" && qualified && inWordList(words[len(words)-2], harmlessWords):
		return ordinaryName
	case inWordList(last, shortTokenWords) && qualified && isOneOf(separatorBefore(name, last), "_-"):
		return tokenName
	case isShortForPassword(last), inWordList(last, shortTokenWords), inWordList(last, ambiguousWords):
		return ambiguousName
	case slices.ContainsFunc(words, func(word string) bool { return inWordList(word, secretWords) }):
		return ambiguousName
	}
	return ordinaryName
}

// isShortForPassword reports whether word, in lower case, is one such as "pass" or "dbpass".
func isShortForPassword(word string) bool {
	return word == "pw" || (strings.HasSuffix(word, "pass") || strings.HasSuffix(word, "pwd")) && !inWordList(word, otherPassWords)
}

func lastWord(name string) string {
	words := wordsOf(name)
	if len(words) == 0 {
		return ""
	}
	return words[len(words)-1]
}

// wordsOf splits a name at its separators, its digits and its humps, in lower case.
func wordsOf(name string) (words []string) {
	for at := 0; at < len(name); {
		capitals := lengthWhile(name[at:], isUpper)
		length := capitals + lengthWhile(name[at+capitals:], isLower)
		if length > 0 {
			words = append(words, strings.ToLower(name[at:at+length]))
		}
		at += max(length, 1)
	}
	return words
}

// separatorBefore returns the byte before the last word of a name that has several.
func separatorBefore(name, last string) byte {
	lower := strings.ToLower(name)
	return lower[max(strings.LastIndex(lower, last)-1, 0)]
}
