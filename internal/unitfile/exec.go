package unitfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/clawsup/clawsup/internal/record"
)

// SystemdPath is where systemd looks for a program that a unit names without a
// slash, whatever the unit's PATH. It is also the PATH of a service that sets none.
const SystemdPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Command is one command of an Exec setting, with specifiers replaced.
type Command struct {
	Setting Setting
	Program string
	Args    []string // without argv[0], and before variables are substituted
	// Optional is the "-" prefix: a failure is ignored.
	Optional bool
	literal  bool // the ":" prefix: variables are not substituted
}

// Argv returns the program and its arguments as they are run under env.
func (c Command) Argv(env []string) []string {
	if c.literal {
		return append([]string{c.Program}, c.Args...)
	}
	vars := environment{}
	vars.add(env...)
	return append([]string{c.Program}, expandVariables(c.Args, vars)...)
}

// Commands returns the commands of key, such as ExecStart. It fails where
// systemd would refuse to load the unit.
func (u *Unit) Commands(key string) ([]Command, error) {
	var commands []Command
	for _, s := range u.List("Service", key) {
		for rest := s.Value; rest != ""; {
			c := Command{Setting: s}
			var err error
			rest, err = u.parseCommand(&c, rest)
			if err == nil {
				commands = append(commands, c)
			} else if !c.Optional {
				return nil, s.errorf("%w", err)
			}
		}
	}
	return commands, nil
}

// parseCommand fills c from the start of s, up to a lone semicolon.
func (u *Unit) parseCommand(c *Command, s string) (rest string, err error) {
	first, s, err := nextWord(s, relaxedEscapes)
	if err != nil {
		return "", err
	}
	program := strings.TrimLeft(first, "-@:+!")
	prefixes := first[:len(first)-len(program)]
	c.Optional, c.literal = strings.Contains(prefixes, "-"), strings.Contains(prefixes, ":")
	if c.Program, err = u.Expand(program); err != nil {
		return "", err
	}
	if c.Program == "" || strings.Contains(c.Program, "/") && !filepath.IsAbs(c.Program) {
		return "", errors.New("the program must be an absolute path or a plain name; for the home folder write %h, not ~ or $HOME")
	}
	for s != "" {
		word, tail, err := nextWord(s, relaxedEscapes)
		if err != nil {
			return "", err
		}
		written := strings.TrimRight(s[:len(s)-len(tail)], whitespace)
		s = tail
		if written == ";" {
			break
		}
		if written == `\;` {
			word = ";"
		}
		if word, err = u.Expand(word); err != nil {
			return "", err
		}
		c.Args = append(c.Args, word)
	}
	if strings.Contains(prefixes, "@") {
		if len(c.Args) == 0 {
			return "", errors.New("the @ prefix needs a name after the program")
		}
		c.Args = c.Args[1:]
	}
	return s, nil
}

// Assignments returns the KEY=value entries that systemd takes from one
// Environment setting. The error says why it ignores the others.
func (u *Unit) Assignments(s Setting) ([]string, error) {
	words, ignored := splitWords(s.Value, strictEscapes)
	var entries []string
	for _, word := range words {
		entry, err := u.Expand(word)
		if name, _, ok := strings.Cut(entry, "="); err == nil && ok && syntax.ValidName(name) {
			entries = append(entries, entry)
		} else {
			ignored = cmp.Or(ignored, err, errors.New("a word is not KEY=value; put quotes around an assignment with a space in it"))
		}
	}
	return entries, ignored
}

// Environment returns the complete environment of the next start. If a
// required EnvironmentFile cannot be read, it returns the rest with the error.
func (u *Unit) Environment() ([]string, error) {
	env := environment{"PATH": SystemdPath}
	env.add(u.manager.Env...)
	if name := u.User(); name != "" || !u.manager.System {
		env.addAccount(u.manager.runAs(name))
	}
	if path := u.execSearchPath(); path != "" {
		env["PATH"] = path
	}
	for _, s := range u.List("Service", "Environment") {
		entries, _ := u.Assignments(s) // systemd starts the service without the bad ones
		env.add(entries...)
	}
	var failure error
	for _, s := range u.List("Service", "EnvironmentFile") {
		entries, err := u.environmentFile(s)
		env.add(entries...)
		failure = cmp.Or(failure, err)
	}
	for _, s := range u.List("Service", "UnsetEnvironment") {
		words, _ := splitWords(s.Value, strictEscapes)
		for _, word := range words {
			if name, value, exact := strings.Cut(word, "="); !exact || env[name] == value {
				delete(env, name)
			}
		}
	}
	return env.list(), failure
}

// Origin returns the setting that gives a variable its value, without the
// value. For an EnvironmentFile, File is that file. A variable that the unit
// does not set has the place where it would be set.
func (u *Unit) Origin(name string) Setting {
	origin := Setting{Section: "Service", Key: "Environment", File: u.Path}
	for _, s := range u.Settings {
		if s.Key != "Environment" || s.Section != "Service" {
			continue
		}
		if entries, _ := u.Assignments(s); s.Value == "" || Getenv(entries, name) != "" {
			origin.File, origin.Line = s.File, s.Line
		}
	}
	for _, s := range u.List("Service", "EnvironmentFile") {
		if entries, _ := u.environmentFile(s); Getenv(entries, name) != "" {
			file, _ := u.Expand(s.Value)
			origin = Setting{Section: "Service", Key: s.Key, File: strings.TrimPrefix(file, "-")}
		}
	}
	return origin
}

func (u *Unit) environmentFile(s Setting) ([]string, error) {
	value, _ := u.Expand(s.Value)
	pattern, optional := strings.CutPrefix(value, "-")
	if !filepath.IsAbs(pattern) {
		return nil, nil // systemd ignores the setting
	}
	files := u.manager.Glob(pattern)
	if len(files) == 0 && !optional {
		return nil, s.errorf("cannot read %s: %w", pattern, fs.ErrNotExist)
	}
	var entries []string
	for _, file := range files {
		data, err := u.manager.ReadFile(file)
		if err != nil && !optional {
			return entries, s.errorf("%w", err)
		}
		entries = append(entries, parseEnvironmentFile(string(data))...)
	}
	return entries, nil
}

// User returns the User setting, which is empty when the manager's own is used.
func (u *Unit) User() string {
	name, _ := u.Expand(u.Last("Service", "User").Value)
	return name
}

// Dir returns the working directory, and whether the service starts without it.
func (u *Unit) Dir() (dir string, optional bool, err error) {
	s := u.Last("Service", "WorkingDirectory")
	value, optional := strings.CutPrefix(s.Value, "-")
	dir, err = u.Expand(value)
	switch {
	case value == "~":
		return u.manager.runAs(u.User()).HomeDir, optional, nil
	case filepath.IsAbs(dir):
		return filepath.Clean(dir), optional, nil
	case value != "" && !optional:
		err = cmp.Or(err, errors.New("it must be an absolute path, without quotes; for the home folder write %h"))
		return "", false, s.errorf("%w", err)
	case u.manager.System:
		return "/", true, nil
	}
	return u.manager.Account.HomeDir, true, nil
}

func (u *Unit) execSearchPath() string {
	var dirs []string
	for _, s := range u.List("Service", "ExecSearchPath") {
		if dir, err := u.Expand(s.Value); err == nil {
			dirs = append(dirs, dir)
		}
	}
	return strings.Join(dirs, ":")
}

// SearchPath is where systemd looks for a program named without a slash.
func (u *Unit) SearchPath() string { return cmp.Or(u.execSearchPath(), SystemdPath) }

// Launch returns how the unit's first ExecStart command will start.
func (u *Unit) Launch() (record.LaunchSpec, error) {
	commands, err := u.Commands("ExecStart")
	if err != nil {
		return record.LaunchSpec{}, err
	}
	if len(commands) == 0 {
		return record.LaunchSpec{}, fmt.Errorf("%s has no ExecStart under [Service]", u.Path)
	}
	env, envErr := u.Environment()
	dir, optional, dirErr := u.Dir()
	if err := cmp.Or(envErr, dirErr); err != nil {
		return record.LaunchSpec{}, err
	}
	if _, err := os.Stat(u.manager.Root + dir); err != nil && optional {
		dir = "/"
	}
	argv := commands[0].Argv(env)
	argv[0] = cmp.Or(u.manager.LookPath(argv[0], u.SearchPath()), argv[0])
	return record.LaunchSpec{Argv: argv, Env: env, Dir: dir}, nil
}
