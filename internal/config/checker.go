package config

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/secret"
)

// checker reports problems with the keys of one table.
type checker struct {
	doc    *document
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

// has reports whether the file sets key.
func (c checker) has(key string) bool { return c.doc.lines[c.prefix+key] != 0 }

func (c checker) problem(key, format string, args ...any) Problem {
	return c.doc.problem(c.prefix+key, c.label+fmt.Sprintf(format, args...))
}

func (c checker) fail(key, format string, args ...any) {
	c.doc.problems = append(c.doc.problems, c.problem(key, format, args...))
}

// oneOf holds a word to the allowed ones, in any letter case.
func oneOf[T ~string](c checker, key string, word *T, allowed ...T) {
	if lower := T(strings.ToLower(string(*word))); slices.Contains(allowed, lower) {
		*word = lower
		return
	}
	c.fail(key, "is %q; it must be one of %q", *word, allowed)
}

func (c checker) atLeast(key string, d Duration, least time.Duration) {
	if d.Duration < least {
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
		expanded = filepath.Join(c.doc.dir, expanded)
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

// secret fills in value from key's _file or _env twin, and reports whether any of the three is set.
func (c checker) secret(key string, value *secret.Value, file, env string) (given bool) {
	sources := slices.DeleteFunc([]string{value.Reveal(), file, env}, func(s string) bool { return s == "" })
	switch {
	case len(sources) > 1:
		c.fail(key, "is given more than once; keep one of %s, %[1]s_file and %[1]s_env", key)
	case file != "":
		c.path(key+"_file", &file)
		read, err := c.doc.files.read(file)
		if err != nil {
			c.unresolved(key+"_file", "%v", err)
		}
		*value, c.doc.fromFiles[file] = read, read
	case env != "":
		c.doc.variables = append(c.doc.variables, env)
		if *value = secret.Value(strings.TrimSpace(os.Getenv(env))); *value == "" {
			c.unresolved(key+"_env", "the variable %s is not set; set it, or use %s_file", env, key)
		}
	}
	if *value != "" {
		c.doc.secrets = append(c.doc.secrets, *value)
	}
	return len(sources) > 0
}

func (c checker) unresolved(key, format string, args ...any) {
	c.doc.unresolved = append(c.doc.unresolved, c.problem(key, format, args...))
}
