package secret

import (
	"strings"

	"github.com/clawsup/clawsup/internal/pattern"
)

// openSecret is the end of a text whose next lines may go on with a secret: a private key, a YAML block, or a value under its name.
var openSecret = pattern.New(`(?m:^)[^\n]*(?:` + keyBegins + `\s*(?:` + keyLines + `\s*)?(?:\S{1,15}\s*)?` +
	`|: [|>][+-]?\s*(?:\n [^\n]*)*\n` +
	`|(?i:pass\w*|pwd?|token|secret|keys?|credentials?|auth\w*|webhook\w*|pat|dsn)["']?[:：][ \t]*(?:\r|\r?\n(?:[ \t][^\n]*[\r\n])*))$`)

// longestBlock bounds how much of such an end is held back.
const longestBlock = 16 << 10

// Stream masks a text that arrives in pieces, which may end in the middle of a secret.
type Stream struct {
	Known []Value
	held  string
}

// Next takes a piece, and returns as much as is safe to show.
func (s *Stream) Next(piece string) string {
	text := s.held + piece
	end := strings.LastIndexAny(text, "\r\n") + 1
	end -= len(openSecret().FindString(text[max(0, end-longestBlock):end]))
	s.held = text[end:]
	return Mask(text[:end], s.Known...)
}

// Flush returns what was held back, once there are no more pieces.
func (s *Stream) Flush() string { return Mask(s.held, s.Known...) }
