// Package pattern has regular expressions that are compiled when first used.
// Compiled at start, they would cost every command more time than its work.
package pattern

import (
	"regexp"
	"sync"
	"testing"
)

// Lazy returns a regular expression, which its first call compiles.
type Lazy func() *regexp.Regexp

// New returns the pattern for expr. Under test it is compiled at once, so that a mistake in it cannot ship.
func New(expr string) Lazy {
	compile := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
	if testing.Testing() {
		compile()
	}
	return compile
}
