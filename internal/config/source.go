package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/google/renameio/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/clawsup/clawsup/internal/regular"
)

// Source is a config file together with the copy of it that was last accepted.
// It always has a config to go by. It is not safe for concurrent use.
type Source struct {
	path    string
	secrets secretFiles

	// stamp and text are the file as it was last read. unread is why there is no text.
	stamp  regular.Stamp
	text   []byte
	unread Problems

	// accepted is the newest text that was valid, if hasAccepted. lastValid is its config, once it has been parsed.
	accepted    []byte
	hasAccepted bool
	lastValid   *Config
}

// AcceptedFile is where the accepted copy of the config at path is kept.
func AcceptedFile(path string) string { return path + ".accepted" }

// NewSource returns the source of the config at path. It writes nothing.
func NewSource(path string) *Source {
	accepted, err := readFile(AcceptedFile(path), MaxSize)
	return &Source{path: path, secrets: newSecretFiles(), accepted: accepted, hasAccepted: err == nil}
}

// Load returns the config that a command goes by: the file's, or else the accepted one, with its Fault set.
// Any error is Problems.
func Load(path string) (*Config, error) {
	source := NewSource(path)
	cfg := source.Load()
	if cfg.Fault != nil && !source.hasAccepted {
		return nil, cfg.Fault
	}
	return cfg, nil
}

// Check judges the file itself. A missing one gives the defaults, unless it has been Lost. Any error is Problems.
func Check(path string) (*Config, error) {
	cfg, fault := NewSource(path).check()
	if fault != nil {
		return nil, fault
	}
	return cfg, nil
}

// Load reads the file and its secrets afresh. In place of a bad file it returns the accepted
// config, or with none that says anything, the file's sound tables. Fault is then set.
func (s *Source) Load() *Config {
	cfg, fault := s.check()
	if fault == nil {
		s.accepted, s.hasAccepted, s.lastValid = s.text, true, cfg
		return cfg
	}
	substitute := *s.substitute()
	substitute.Fault = fault
	return &substitute
}

// LoadJobs is Load, except that each sound [[job]] of a bad file is in force too.
func (s *Source) LoadJobs() *Config {
	cfg := s.Load()
	if cfg.Fault == nil || s.unread != nil || !saysSomething(s.accepted) {
		return cfg
	}
	sound := s.salvage(s.text)
	rewritten := func(j Job) bool {
		_, found := sound.Job(j.Name)
		return found
	}
	cfg.Jobs = slices.Concat(sound.Jobs, slices.DeleteFunc(slices.Clone(cfg.Jobs), rewritten))
	cfg.Secrets = slices.Concat(cfg.Secrets, sound.Secrets)
	cfg.bad = slices.Concat(cfg.bad, sound.bad)
	return cfg
}

func (s *Source) check() (*Config, Problems) {
	clear(s.secrets.stamps)
	s.read()
	if s.unread != nil {
		return nil, s.unread
	}
	return parseWith(s.secrets, s.path, s.text)
}

func (s *Source) read() {
	s.stamp = regular.StampOf(s.path)
	text, err := readFile(s.path, MaxSize)
	s.text, s.unread = nil, nil
	switch {
	case err != nil && !isMissing(err):
		s.unread = unreadable(s.path, err)
	case !isBlank(text):
		s.text = text
	case saysSomething(s.accepted):
		s.unread = Problems{{File: s.path, Message: fmt.Sprintf(
			"is missing or empty; copy %s over it, or run `clawsup config init` to go back to the defaults", AcceptedFile(s.path))}}
	}
}

// isMissing includes a home that is no folder, which can hold no config.
func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// Lost reports whether the config at path is missing or blank, though the accepted one said something.
func Lost(path string) bool {
	text, err := readFile(path, MaxSize)
	return (err == nil || isMissing(err)) && isBlank(text) && saysSomething(NewSource(path).accepted)
}

func (s *Source) substitute() *Config {
	if !saysSomething(s.accepted) {
		if s.unread != nil {
			return s.withoutBad(s.checkedDefaults(), []section{{unread: true}}, nil)
		}
		return s.salvage(s.text)
	}
	// What was valid need not be so now: a secret's file may hold something else.
	if cfg, fault := parseWith(s.secrets, s.path, s.accepted); fault == nil {
		s.lastValid = cfg
	}
	if s.lastValid == nil {
		return s.salvage(s.accepted)
	}
	return s.lastValid
}

// Accept keeps a private copy of the newest valid text that Load has seen. It writes only if that has changed.
func (s *Source) Accept() error {
	file := AcceptedFile(s.path)
	if kept, err := readFile(file, MaxSize); !s.hasAccepted || err == nil && bytes.Equal(kept, s.accepted) {
		return nil
	}
	return renameio.WriteFile(file, s.accepted, 0o600, renameio.WithStaticPermissions(0o600), renameio.WithTempDir(filepath.Dir(file)))
}

// Stamps has the config file and the files of its secrets, by path, as they are now.
func (s *Source) Stamps() map[string]regular.Stamp {
	stamps := map[string]regular.Stamp{s.path: regular.StampOf(s.path)}
	for path := range s.secrets.stamps {
		stamps[path] = regular.StampOf(path)
	}
	return stamps
}

// Changed reports whether the config file, or the file of one of its secrets, has changed since Load.
func (s *Source) Changed() bool {
	for path, stamp := range s.secrets.stamps {
		if regular.StampOf(path) != stamp {
			return true
		}
	}
	return regular.StampOf(s.path) != s.stamp
}

// saysSomething reports whether text sets any key.
func saysSomething(text []byte) bool {
	var parser unstable.Parser
	parser.Reset(text)
	for parser.NextExpression() {
		if parser.Expression().Kind == unstable.KeyValue {
			return true
		}
	}
	return false
}
