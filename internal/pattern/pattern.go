// Package pattern has regular expressions that are compiled when first used.
// Compiled at start, they would cost every command more time than its work.
package pattern

import (
	"regexp"
	"sync"
	"testing"
)

// Lazy is a regular expression. Its methods are those of regexp.Regexp.
type Lazy struct{ compiled func() *regexp.Regexp }

// New returns the pattern for expr. Under test it is compiled at once, so that a mistake in it cannot ship.
func New(expr string) Lazy {
	p := Lazy{sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })}
	if testing.Testing() {
		p.compiled()
	}
	return p
}

func (p Lazy) Match(b []byte) bool { return p.compiled().Match(b) }

func (p Lazy) MatchString(s string) bool { return p.compiled().MatchString(s) }

func (p Lazy) FindString(s string) string { return p.compiled().FindString(s) }

func (p Lazy) FindSubmatch(b []byte) [][]byte { return p.compiled().FindSubmatch(b) }

func (p Lazy) FindStringSubmatch(s string) []string { return p.compiled().FindStringSubmatch(s) }

func (p Lazy) FindAllString(s string, n int) []string { return p.compiled().FindAllString(s, n) }

func (p Lazy) FindAllStringIndex(s string, n int) [][]int {
	return p.compiled().FindAllStringIndex(s, n)
}

func (p Lazy) FindAllSubmatch(b []byte, n int) [][][]byte { return p.compiled().FindAllSubmatch(b, n) }

func (p Lazy) FindAllStringSubmatch(s string, n int) [][]string {
	return p.compiled().FindAllStringSubmatch(s, n)
}

func (p Lazy) FindAllStringSubmatchIndex(s string, n int) [][]int {
	return p.compiled().FindAllStringSubmatchIndex(s, n)
}

func (p Lazy) ReplaceAllString(s, with string) string { return p.compiled().ReplaceAllString(s, with) }

func (p Lazy) ReplaceAllFunc(b []byte, with func([]byte) []byte) []byte {
	return p.compiled().ReplaceAllFunc(b, with)
}

func (p Lazy) ReplaceAllStringFunc(s string, with func(string) string) string {
	return p.compiled().ReplaceAllStringFunc(s, with)
}
