package config

import (
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/clawsup/clawsup/internal/regular"
)

// readFile returns the text of a regular file of at most limit bytes.
func readFile(path string, limit int64) ([]byte, error) {
	data, err := regular.ReadFile(path, limit)
	if err != nil {
		return nil, err
	}
	return decode(data)
}

// decode returns a file's text as UTF-8, with no byte order mark and with LF at each line's end.
func decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))), err
}

// isBlank reports whether text is what a crash, a full disk or a mistyped `>` leaves of a file.
func isBlank(text []byte) bool {
	return strings.TrimSpace(strings.NewReplacer("\x00", " ", "\ufeff", " ").Replace(string(text))) == ""
}
