package evidence

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/clawsup/clawsup/internal/record"
)

// Matches reports whether text has a match of expr, in which ^ and $ mean the start and the end of a line.
// It reads in constant memory, and no further than the match.
func Matches(expr string, text io.Reader) bool {
	re, err := regexp.Compile("(?m)" + expr)
	return err == nil && re.MatchReader(&newlines{runes: bufio.NewReader(decoded(text))})
}

// Contains returns the finding of expect.contains. where names the text that was searched.
func Contains(expr, where string, matched bool) Finding {
	if matched {
		return Met(record.EvidenceContains, "", fmt.Sprintf("%s matches `%s`", where, expr))
	}
	return Unmet(record.EvidenceContains, "", Diagnosis{Cause: record.CauseNoMatch, Detail: fmt.Sprintf("%s does not match `%s`", where, expr)})
}

// fileContains is Contains for the expected file.
func fileContains(expr, path string) Finding {
	file, err := os.Open(path)
	if err != nil {
		return Unmet(record.EvidenceContains, "", Diagnosis{Cause: record.CauseNoMatch, Detail: "its file cannot be searched: " + err.Error()})
	}
	defer file.Close()
	return Contains(expr, path, Matches(expr, file))
}

// decoded reads text as UTF-8, whichever byte order mark it was saved with.
func decoded(text io.Reader) io.Reader {
	return transform.NewReader(text, unicode.BOMOverride(transform.Nop))
}

// newlines reads CRLF and CR as LF.
type newlines struct {
	runes   io.RuneReader
	afterCR bool
}

func (n *newlines) ReadRune() (r rune, size int, err error) {
	r, size, err = n.runes.ReadRune()
	if n.afterCR && r == '\n' {
		r, size, err = n.runes.ReadRune()
	}
	n.afterCR = r == '\r'
	if n.afterCR {
		r = '\n'
	}
	return r, size, err
}
