package secret

import "strings"

const (
	escape = "\x1b"
	// shortCSI is the one character that means the same as ESC [.
	shortCSI = "\u009b"
)

func hasTerminalEscapes(text string) bool {
	return strings.Contains(text, escape) || strings.Contains(text, shortCSI)
}

// withoutTerminalEscapes drops colours, cursor moves, titles and links, any of which can split a secret or its name.
func withoutTerminalEscapes(text string) string {
	if !hasTerminalEscapes(text) {
		return text
	}
	var out strings.Builder
	for at := 0; at < len(text); {
		length := terminalEscapeLength(text[at:])
		if length == 0 {
			out.WriteByte(text[at])
		}
		at += max(length, 1)
	}
	return out.String()
}

// terminalEscapeLength measures the ECMA-48 sequence that text begins with. It is 0 when there is none.
func terminalEscapeLength(text string) int {
	switch {
	case strings.HasPrefix(text, escape+"["), strings.HasPrefix(text, shortCSI):
		return throughFinalByte(text, 2, '?')
	case !strings.HasPrefix(text, escape):
		return 0
	case len(text) > 1 && strings.Contains("]PX^_", text[1:2]):
		// A string ends at a bell or at ESC \, which is a sequence of its own. One that never ends takes only its line.
		end := 2 + lengthBefore(text[2:], "\a\n"+escape)
		if strings.HasPrefix(text[end:], "\a") {
			end++
		}
		return end
	}
	return throughFinalByte(text, 1, '/')
}

// throughFinalByte passes the parameters, which are the bytes from a space to lastParameter, and the byte that ends them.
func throughFinalByte(text string, at int, lastParameter byte) int {
	at += lengthWhile(text[at:], func(c byte) bool { return ' ' <= c && c <= lastParameter })
	if at < len(text) && text[at] > lastParameter && text[at] <= '~' {
		at++
	}
	return at
}
