package secret

import (
	"net/url"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/pattern"
)

// InEnvironment returns the credentials among variables, given as NAME=VALUE: the values of those
// with secret-like names, unless they are switches or paths, and the passwords in logins and addresses.
func InEnvironment(env []string) (found []Value) {
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		last := lastWord(name)
		switch kind := kindOf(name); {
		case isPlaceholder(value):
		case strings.HasSuffix(last, "auth") && kind != ordinaryName && login().MatchString(value):
			_, password, _ := strings.Cut(value, ":")
			found = append(found, Value(value), Value(password))
		case kind >= tokenName, kind == ambiguousName && looksRandom(value):
			found = append(found, Value(value))
		case (last == "auth" || isShortForPassword(last)) && looksLikePassword(value) && !strings.Contains(value, "://"):
			found = append(found, Value(value))
		}
		found = append(found, inAddress(value)...)
	}
	return found
}

var (
	login        = pattern.New(`^[\w.@-]+:[^/]`)
	mysqlAddress = pattern.New(`^(\w+)` + mysqlPassword)
)

// inAddress returns the credential in a URL, or in the address of a MySQL database.
// A password that is its user's or its scheme's name, as "postgres" often is, would hide only ordinary words.
func inAddress(value string) []Value {
	if parts := mysqlAddress().FindStringSubmatch(value); parts != nil && parts[2] != parts[1] {
		return []Value{Value(parts[2])}
	}
	address, err := url.Parse(value)
	if err != nil || address.User == nil {
		return nil
	}
	user := address.User.Username()
	password, _ := address.User.Password()
	switch {
	case password == "" && looksRandom(user):
		return []Value{Value(user)}
	case slices.Contains([]string{"", user, address.Scheme}, password):
		return nil
	}
	return []Value{Value(password)}
}

// InCommand returns the values of the flags and variables in a command line that have secret-like names.
// It looks into the arguments that are scripts too, such as that of `sh -c`.
func InCommand(argv []string) (found []Value) {
	previous := ""
	for _, word := range argv {
		if isFlag(previous) && !strings.Contains(previous, "=") && !isFlag(word) {
			found = append(found, InEnvironment([]string{previous + "=" + word})...)
		}
		// An argument of env is one variable, whatever it holds.
		afterEnv := previous == "env" || strings.HasSuffix(previous, "/env") || envAssignment().MatchString(previous)
		isVariable := afterEnv && envAssignment().MatchString(word)
		mayBeScript := strings.ContainsAny(word, " \t\n;&|") && !isVariable && !isFlag(word)
		if mayBeScript {
			found = append(found, InCommand(shellWords(word))...)
		}
		if isScript := mayBeScript && scriptFlag().MatchString(previous); !isScript && strings.Contains(word, "=") {
			found = append(found, InEnvironment([]string{word})...)
		}
		previous = word
	}
	return found
}

func isFlag(word string) bool { return strings.HasPrefix(word, "-") }

const shellQuoted = `\\.|"(?:[^"\\]|\\.)*"|'[^']*'`

var (
	envAssignment = pattern.New(`^\w+=`)
	scriptFlag    = pattern.New(`^-[a-z]*c$`)
	shellWord     = pattern.New(`(?s)(?:[^\s;&|()"'\\]|` + shellQuoted + `)+`)
	shellQuote    = pattern.New(`(?s)` + shellQuoted)
	// shellEscape is what a backslash escapes between double quotes.
	shellEscape = pattern.New("\\\\([\"$`\\\\])")
)

// shellWords splits a script into words, and takes off one layer of quotes. It expands nothing.
func shellWords(script string) []string {
	words := shellWord().FindAllString(script, -1)
	for i, word := range words {
		words[i] = shellQuote().ReplaceAllStringFunc(word, unquote)
	}
	return words
}

func unquote(part string) string {
	switch part[0] {
	case '\\':
		return part[1:]
	case '"':
		return shellEscape().ReplaceAllString(part[1:len(part)-1], "$1")
	}
	return part[1 : len(part)-1]
}
