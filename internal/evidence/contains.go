package evidence

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/record"
)

// Matches reports whether text has a match of expr, in which ^ and $ mean the start and the end of a line.
// It reads in constant memory, and no further than the match.
func Matches(expr string, text io.Reader) bool {
	re, err := regexp.Compile("(?m)" + expr)
	return err == nil && re.MatchReader(&plainText{runes: bufio.NewReader(asUTF8(text))})
}

// Contains returns the finding of expect.contains. where names the text that was searched.
func Contains(expr, where string, matched bool) Finding {
	if matched {
		return Met(record.EvidenceContains, "", fmt.Sprintf("%s matches `%s`", where, expr))
	}
	return noMatch(fmt.Sprintf("%s does not match `%s`", where, expr))
}

func noMatch(detail string) Finding {
	return Unmet(record.EvidenceContains, "", Diagnosis{Cause: record.CauseNoMatch, Detail: detail})
}

// fileContains is Contains for the expected file.
func fileContains(expr, path string) Finding {
	file, err := os.Open(path)
	if err != nil {
		return noMatch("its file cannot be searched: " + err.Error())
	}
	defer file.Close()
	return Contains(expr, path, Matches(expr, file))
}

// Text returns what a job wrote as people read it, by the same rules as Matches.
func Text(written []byte) string {
	var text strings.Builder
	plain := plainText{runes: bufio.NewReader(asUTF8(bytes.NewReader(written)))}
	for r, _, err := plain.ReadRune(); err == nil; r, _, err = plain.ReadRune() {
		text.WriteRune(r)
	}
	return text.String()
}

// asUTF8 reads text as UTF-8, whichever byte order mark it was saved with.
func asUTF8(text io.Reader) io.Reader {
	return transform.NewReader(text, unicode.BOMOverride(transform.Nop))
}

// plainText reads CRLF and CR as LF, and skips colour codes.
type plainText struct {
	runes   *bufio.Reader
	afterCR bool
}

func (p *plainText) ReadRune() (r rune, size int, err error) {
	const escape, longestColour = 0x1b, 32
	for {
		r, size, err = p.runes.ReadRune()
		afterCR := p.afterCR
		p.afterCR = r == '\r'
		switch {
		case r == '\r':
			return '\n', size, err
		case r == '\n' && afterCR:
		case r == escape:
			next, _ := p.runes.Peek(longestColour)
			_, _ = p.runes.Discard(len(colourAfterEscape().FindString(string(next))))
		default:
			return r, size, err
		}
	}
}

var colourAfterEscape = pattern.New(`^\[[0-9;]*m`)
