package headline

import (
	"strings"

	"github.com/clawsup/clawsup/internal/record"
)

// WithSpaces spells a stored name, such as zero_work, for people.
func WithSpaces[T ~string](name T) string { return strings.ReplaceAll(string(name), "_", " ") }

// VerdictName spells a verdict for people.
func VerdictName(verdict record.Verdict, unverified bool) string {
	if unverified {
		return WithSpaces(verdict) + ", unverified"
	}
	return WithSpaces(verdict)
}
