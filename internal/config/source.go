package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/google/renameio/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/clawsup/clawsup/internal/regular"
)

// Source is a config file together with the copy of it that was last accepted.
// It can always give a config to use. It is not safe for concurrent use.
type Source struct {
	path    string
	secrets secretFiles

	// stamp and text are the file as it was last read. readProblems is why there is no text.
	stamp        regular.Stamp
	text         []byte
	readProblems Problems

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

// Load returns the config that a command uses: the file's, or else the accepted one, with the file's problems in it.
// Any error is Problems.
func Load(path string) (*Config, error) {
	source := NewSource(path)
	cfg := source.Load()
	if cfg.FileProblems != nil && !source.hasAccepted {
		return nil, cfg.FileProblems
	}
	return cfg, nil
}

// Check reads the file itself, with no fallback. A missing one gives the defaults, unless it has been Lost. Any error is Problems.
func Check(path string) (*Config, error) {
	cfg, problems := NewSource(path).check()
	if problems != nil {
		return nil, problems
	}
	return cfg, nil
}

// Load reads the file and its secrets afresh. If the file is invalid it returns the accepted config instead,
// or the file's valid tables if the accepted config sets no key. Either then carries the file's problems.
func (s *Source) Load() *Config {
	cfg, problems := s.check()
	if problems == nil {
		s.accepted, s.hasAccepted, s.lastValid = s.text, true, cfg
		return cfg
	}
	fallback := *s.fallback()
	fallback.FileProblems = problems
	return &fallback
}

// LoadJobs is Load, except that each valid [[job]] of a bad file is in force too.
func (s *Source) LoadJobs() *Config {
	cfg := s.Load()
	if cfg.FileProblems == nil || s.readProblems != nil || !setsAnyKey(s.accepted) {
		return cfg
	}
	valid := s.salvage(s.text)
	rewritten := func(j Job) bool {
		_, found := valid.Job(j.Name)
		return found
	}
	cfg.Jobs = slices.Concat(valid.Jobs, slices.DeleteFunc(slices.Clone(cfg.Jobs), rewritten))
	cfg.Secrets = slices.Concat(cfg.Secrets, valid.Secrets)
	cfg.invalid = slices.Concat(cfg.invalid, valid.invalid)
	return cfg
}

// check reads the file afresh, and parses it.
func (s *Source) check() (*Config, Problems) {
	clear(s.secrets.stamps)
	s.stamp = regular.StampOf(s.path)
	text, err := readFile(s.path, MaxSize)
	s.text, s.readProblems = nil, nil
	switch {
	case err != nil && !isMissing(err):
		s.readProblems = unreadable(s.path, err)
	case !isBlank(text):
		s.text = text
	case setsAnyKey(s.accepted):
		s.readProblems = Problems{{File: s.path, Message: fmt.Sprintf(
			"is missing or empty; copy %s over it, or run `clawsup config init` to go back to the defaults", AcceptedFile(s.path))}}
	}
	if s.readProblems != nil {
		return nil, s.readProblems
	}
	return parseWith(s.secrets, s.path, s.text)
}

// isMissing includes a home that is no folder, which can hold no config.
func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// Lost reports whether the config at path is missing or blank, though the accepted one set a key.
func Lost(path string) bool {
	text, err := readFile(path, MaxSize)
	return (err == nil || isMissing(err)) && isBlank(text) && setsAnyKey(NewSource(path).accepted)
}

func (s *Source) fallback() *Config {
	if !setsAnyKey(s.accepted) {
		if s.readProblems != nil {
			return s.restrict(s.checkedDefaults(), []section{{unreadable: true}}, nil)
		}
		return s.salvage(s.text)
	}
	// What was valid need not be so now: a secret's file may hold something else.
	if cfg, problems := parseWith(s.secrets, s.path, s.accepted); problems == nil {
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
	atLoad := maps.Clone(s.secrets.stamps)
	atLoad[s.path] = s.stamp
	return !maps.Equal(atLoad, s.Stamps())
}

func setsAnyKey(text []byte) bool {
	var parser unstable.Parser
	parser.Reset(text)
	for parser.NextExpression() {
		if parser.Expression().Kind == unstable.KeyValue {
			return true
		}
	}
	return false
}
