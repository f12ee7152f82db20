// Package filename turns the names of jobs and locks into safe file names.
package filename

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"golang.org/x/text/unicode/norm"
)

const maxPlainLength = 64

// For returns one path element for any name. A plain lower-case name stays as
// it is. Any other gets a digest, so that different names never share a file,
// even on a disk that ignores letter case.
func For(name string) string {
	name = norm.NFC.String(name)
	plain := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, strings.ToLower(name))
	plain = strings.TrimLeft(plain[:min(len(plain), maxPlainLength)], "-")
	if plain == name && name != "" {
		return name
	}
	digest := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s+%x", plain, digest[:8])
}
