package openclaw

import (
	"fmt"
	"strings"

	"github.com/clawsup/clawsup/internal/pattern"
)

// markup matches whatever the gateway would not pass on as written: Markdown,
// HTML, a mention, and its own directives, of which MEDIA: attaches a local
// file. An underscore inside a word is not markup.
var markup = pattern.New("(?im)[\\\\`*~|<\\[]|&#?\\w+;|\\b_+|_+\\b|" +
	`^[ \t]|^[#>+=-]|^\d+[.)](?:\s|$)|[ \t]$|MEDIA:|NO_REPLY|HEARTBEAT_OK|@everyone|@here`)

// survivesEscaping matches Telegram's own tags and spoilers, which the gateway
// looks for after it has undone escapes. Only a code span keeps them as text.
var survivesEscaping = pattern.New(
	"(?i)(?:</?(?:a|b|i|s|u|em|del|ins|pre|code|span|strike|strong|blockquote|tg-[a-z]+)(?: [^<>\n`]*)?>|\\|{2,})+")

// AsPlainText returns the message that shows text as it is.
func AsPlainText(channel, text string) string {
	if !markup().MatchString(text) {
		return text
	}
	if channel == telegram {
		var b strings.Builder
		end := 0
		for _, span := range survivesEscaping().FindAllStringIndex(text, -1) {
			b.WriteString(markup().ReplaceAllStringFunc(text[end:span[0]], escape) + "`" + text[span[0]:span[1]] + "`")
			end = span[1]
		}
		return b.String() + markup().ReplaceAllStringFunc(text[end:], escape)
	}
	// Channels differ in which escapes they undo, but all leave a code block alone.
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + "\n" + text + "\n" + fence
}

var punctuation = pattern.New(`[^\n0-9A-Za-z]`)

// escape writes the punctuation and spaces of a match as character references.
// A backslash would not do: the gateway strips tags before it reads Markdown.
func escape(match string) string {
	return punctuation().ReplaceAllStringFunc(match, func(c string) string { return fmt.Sprintf("&#%d;", []rune(c)[0]) })
}
