// Package config reads clawsup's config.toml, strictly, and names the files of its home.
//
// Each table has a file with its type and its check method. A check reports
// problems through the checker, which knows the lines, and fills in what
// depends on other keys: defaults, expanded paths and secrets.
package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/clawsup/clawsup/internal/secret"
)

// MaxSize is the size of the largest config that is read.
const MaxSize = 4 << 20

// Config is a checked config.toml, with its defaults filled in. It is never changed after Load.
type Config struct {
	Gateway Gateway `toml:"gateway"`

	Restart Restart `toml:"restart"`

	Watch Watch `toml:"watch"`

	HTTP HTTP `toml:"http"`
	Push Push `toml:"push"`

	Doctor Doctor `toml:"doctor"`

	Audit Audit `toml:"audit"`

	Notify []Notify `toml:"notify"`
	Jobs   []Job    `toml:"job"`

	Automations []Automation `toml:"automation"`

	// Unresolved lists the secrets that this process could not read from their
	// file or variable. They are left empty, so that everything else still works.
	Unresolved Problems `toml:"-"`
	// Secrets has every secret in the config, for masking.
	Secrets []secret.Value `toml:"-"`
	// Variables names the environment variables that secrets are taken from.
	Variables []string `toml:"-"`
}

func defaults() *Config {
	return &Config{
		Gateway: defaultGateway(),

		Restart: defaultRestart(),

		Watch: defaultWatch(),

		HTTP: defaultHTTP(),
		Push: defaultPush(),

		Audit: defaultAudit(),
	}
}

func (cfg *Config) check(c checker) {
	cfg.Gateway.check(c.table("gateway"))

	cfg.Restart.check(c.table("restart"))

	cfg.Watch.check(c.table("watch"))

	cfg.HTTP.check(c.table("http"))
	cfg.Push.check(c.table("push"))

	cfg.Doctor.check(c.table("doctor"))

	cfg.Audit.check(c.table("audit"))

	checkNotify(c, cfg.Notify, cfg.Gateway.Kind)
	checkJobs(c, cfg.Jobs)

	checkAutomations(c, cfg.Automations, cfg.Gateway)
}

// Load reads the config at path. A missing file gives the defaults. Any error is Problems.
func Load(path string) (*Config, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Parse(path, nil)
	}
	var data []byte
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), MaxSize+1))
	}
	switch {
	case err != nil:
		return nil, Problems{{File: path, Message: fmt.Sprintf("cannot be read (%v); check its owner and mode", err)}}
	case len(data) > MaxSize:
		return nil, Problems{{File: path, Message: "is larger than 4 MiB, the limit; check that it is the right file"}}
	}
	return Parse(path, data)
}

// Parse reads data as the config at path. Any error is Problems.
func Parse(path string, data []byte) (*Config, error) {
	cfg := defaults()
	doc := &document{path: path, dir: filepath.Dir(path), lines: map[string]int{}}
	doc.scan(data)
	if len(doc.problems) == 0 {
		if err := toml.Unmarshal(data, cfg); err != nil {
			doc.syntaxError(data, err)
		} else {
			cfg.check(checker{doc: doc})
		}
	}
	if len(doc.problems) > 0 {
		return nil, doc.problems.sorted()
	}
	cfg.Unresolved, cfg.Secrets, cfg.Variables = doc.unresolved, doc.secrets, doc.variables
	return cfg, nil
}
