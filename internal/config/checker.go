package config

import (
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// checker reports problems with the keys of one table.
type checker struct {
	doc    *document
	cfg    *Config // collects the secrets
	prefix string
	label  string // such as `job "brief": `
}

func (c checker) table(name string) checker {
	c.prefix += name + "."
	return c
}

// entry returns the checker of the i'th [[list]], whose problems mention its name.
func (c checker) entry(list string, i int, name string) checker {
	c.prefix += fmt.Sprintf("%s[%d].", list, i)
	if name != "" {
		c.label = fmt.Sprintf("%s %q: ", list, name)
	}
	return c
}

// line returns the line that sets key, or 0 if the file does not set it.
func (c checker) line(key string) int { return c.doc.lines[c.prefix+key] }

func (c checker) has(key string) bool { return c.line(key) != 0 }

func (c checker) problem(key, format string, args ...any) Problem {
	return c.doc.problemAt(c.doc.lineNear(c.prefix+key), c.prefix+key, c.label+fmt.Sprintf(format, args...))
}

func (c checker) fail(key, format string, args ...any) {
	c.doc.problems = append(c.doc.problems, c.problem(key, format, args...))
}

// failOn reports err, if there is one, as the problem with key.
func (c checker) failOn(key string, err error) {
	if err != nil {
		c.fail(key, "%v", err)
	}
}

// oneOf checks that a word is among the allowed ones, in any letter case, and puts it in lower case.
func oneOf[T ~string](c checker, key string, word *T, allowed ...T) {
	if lower := T(strings.ToLower(string(*word))); slices.Contains(allowed, lower) {
		*word = lower
		return
	}
	c.fail(key, "is %q; it must be one of %q", *word, allowed)
}

// atLeast checks a duration that is set.
func (c checker) atLeast(key string, d Duration, least time.Duration) {
	if c.has(key) && d.Duration < least {
		c.fail(key, "must be at least %v", least)
	}
}

func (c checker) positive(key string, n int) {
	if n < 1 {
		c.fail(key, "must be at least 1")
	}
}

// path expands ~ in a path that is set, and takes a relative one from the config's folder.
func (c checker) path(key string, path *string) {
	if *path == "" {
		return
	}
	expanded, err := ExpandHome(*path)
	if err != nil {
		c.fail(key, "%v; write the whole path", err)
		return
	}
	if !filepath.IsAbs(expanded) {
		expanded = filepath.Join(filepath.Dir(c.doc.path), expanded)
	}
	*path = expanded
}

// command checks a command that is set, and expands ~ in its words as a shell would.
func (c checker) command(key string, command Command) {
	if c.has(key) && (len(command) == 0 || command[0] == "") {
		c.fail(key, "names no program; write a command, or remove the key")
	}
	for i, word := range command {
		if strings.HasPrefix(word, "~/") && (i == 0 || command[i-1] != "-c") {
			c.path(key, &command[i])
		}
	}
}

// url checks an address that is set. It never quotes it, since it may be a secret.
func (c checker) url(key, address string) {
	if address == "" {
		return
	}
	if u, err := url.Parse(address); err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		c.fail(key, "is not a web address; it must begin with https:// or http:// and a host")
	}
}
