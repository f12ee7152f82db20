package unitfile

import (
	"mvdan.cc/sh/v3/shell"

	"errors"
	"strconv"
	"strings"
)

var (
	errUnbalanced = errors.New("a quote is not closed")
	errEscape     = errors.New("a backslash starts no known escape")
)

// escaping says what a backslash means to nextWord.
type escaping int

const (
	strictEscapes  escaping = iota // C escapes; an unknown one is an error
	relaxedEscapes                 // C escapes; an unknown one is kept as written
	plainEscapes                   // it quotes the next character, and quotes may stay open
)

// nextWord takes the first word off s by systemd's quoting rules. s must not
// start with whitespace, and rest does not.
func nextWord(s string, mode escaping) (word, rest string, err error) {
	var b strings.Builder
	var quote byte
	for s != "" {
		c := s[0]
		s = s[1:]
		switch {
		case c == '\\' && mode == plainEscapes:
			n := min(1, len(s))
			b.WriteString(s[:n])
			s = s[n:]
		case c == '\\':
			text, tail, ok := unescape(s)
			if !ok && mode == strictEscapes {
				return "", "", errEscape
			}
			b.WriteString(text)
			s = tail
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote == 0 && strings.IndexByte(whitespace, c) >= 0:
			return b.String(), strings.TrimLeft(s, whitespace), nil
		default:
			b.WriteByte(c)
		}
	}
	if quote != 0 && mode != plainEscapes {
		return "", "", errUnbalanced
	}
	return b.String(), "", nil
}

// unescape decodes the escape whose backslash came just before s. An unknown
// one comes back as written.
func unescape(s string) (text, rest string, ok bool) {
	if s == "" {
		return `\`, "", false
	}
	switch s[0] {
	case 's':
		return " ", s[1:], true
	case '"', '\'':
		return s[:1], s[1:], true
	}
	r, multibyte, tail, err := strconv.UnquoteChar(`\`+s[:min(len(s), len("U0010FFFF"))], 0)
	if err != nil || r == 0 {
		return `\` + s[:1], s[1:], false
	}
	rest = s[min(len(s), len("U0010FFFF"))-len(tail):]
	if multibyte {
		return string(r), rest, true
	}
	return string([]byte{byte(r)}), rest, true
}

// splitWords returns the words of s that come before any error.
func splitWords(s string, mode escaping) (words []string, err error) {
	for s = strings.TrimLeft(s, whitespace); s != ""; {
		var word string
		if word, s, err = nextWord(s, mode); err != nil {
			break
		}
		words = append(words, word)
	}
	return words, err
}

// expandVariables substitutes into a command's arguments: $NAME alone becomes
// any number of words, ${NAME} stays within its word, and $$ is a dollar.
func expandVariables(args []string, env environment) []string {
	var out []string
	for _, arg := range args {
		if name, ok := strings.CutPrefix(arg, "$"); ok && !strings.HasPrefix(name, "{") && !strings.HasPrefix(name, "$") {
			words, _ := splitWords(env[name], plainEscapes) // cannot fail in this mode
			out = append(out, words...)
		} else {
			out = append(out, expandBraces(arg, env))
		}
	}
	return out
}

func expandBraces(s string, env environment) string {
	var b strings.Builder
	for {
		before, after, found := strings.Cut(s, "$")
		b.WriteString(before)
		if !found || b.Len() > MaxSize {
			return b.String()
		}
		if !strings.HasPrefix(after, "{") {
			b.WriteByte('$')
			s = strings.TrimPrefix(after, "$")
			continue
		}
		switch end := strings.IndexAny(after, "}:"); {
		case end < 0:
			return b.String() + "$" + after
		case after[end] == ':': // ${NAME:-default} is left for a shell
			b.WriteString("$" + after[:end])
			s = after[end:]
		default:
			b.WriteString(env[after[1:end]])
			s = after[end+1:]
		}
	}
}

// SplitSystemctlList reads a list as systemctl quotes it. One that cannot be read is empty.
func SplitSystemctlList(list string) ([]string, error) {
	return shell.Fields(list, func(string) string { return "" })
}
