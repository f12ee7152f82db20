// Package config reads clawsup's config.toml, strictly, and names the files of its home.
//
// Each table has a file with its type and its check method. A check reports
// problems through the checker, which knows the lines, and fills in what
// depends on other keys: defaults, expanded paths and secrets.
package config

import (
	"cmp"
	_ "embed" // for Starter
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/clawsup/clawsup/internal/secret"
)

// Starter is a commented config.toml that changes nothing until a line is uncommented.
//
//go:embed starter.toml
var Starter string

// MaxSize is the size of the largest config that is read.
const MaxSize = 4 << 20

// Config is a checked config.toml, with its defaults filled in. It is never changed after Load.
type Config struct {
	Gateway     Gateway      `toml:"gateway"`
	Restart     Restart      `toml:"restart"`
	Watch       Watch        `toml:"watch"`
	HTTP        HTTP         `toml:"http"`
	Push        Push         `toml:"push"`
	Doctor      Doctor       `toml:"doctor"`
	Audit       Audit        `toml:"audit"`
	Notify      []Notify     `toml:"notify"`
	Jobs        []Job        `toml:"job"`
	Automations []Automation `toml:"automation"`

	// UnresolvedSecrets lists the secrets that this process could not read from their
	// file or variable. Each is left empty, or as it was last read, so that everything else still works.
	UnresolvedSecrets Problems `toml:"-"`
	// Secrets has every secret in the config, for masking.
	Secrets []secret.Value `toml:"-"`
	// SecretVariables names the environment variables that secrets are taken from.
	SecretVariables []string `toml:"-"`

	// ReadAt is when the file was as it is here.
	ReadAt time.Time `toml:"-"`
	// FileProblems is what is wrong with the file, when this config is a fallback for it.
	FileProblems Problems `toml:"-"`
	// IncompleteTables is set when this is only the valid part of a config. It names the tables that have something left out.
	IncompleteTables []Table `toml:"-"`
	// invalid has the sections that were left out.
	invalid []section
}

func defaults() *Config {
	return &Config{
		Gateway: Gateway{
			Kind:          KindOpenClaw,
			Manager:       ManagerAuto,
			ProbeInterval: Duration{5 * time.Second},
			Failures:      6,
			StartTimeout:  Duration{5 * time.Minute},
			StopTimeout:   Duration{330 * time.Second},
			Settle:        Duration{3 * time.Second},
			PollInterval:  Duration{time.Minute},
		},
		Restart: Restart{
			ExpiresAfter: Duration{30 * time.Minute},
			Budget:       5,
			BudgetWindow: Duration{10 * time.Minute},
			Rehearse:     true,
			Probation:    Duration{5 * time.Minute},
		},
		Watch: Watch{
			Budget:          5,
			BudgetWindow:    Duration{10 * time.Minute},
			StuckAfter:      Duration{15 * time.Minute},
			DeadmanInterval: Duration{time.Minute},
		},
		HTTP: HTTP{Listen: "127.0.0.1:9789"},
		Push: Push{Interval: Duration{30 * time.Second}},
		Audit: Audit{
			Grace:              Duration{defaultGrace},
			Adaptive:           true,
			Summary:            SummaryAlways,
			Keep:               Duration{30 * 24 * time.Hour},
			ReviewerTimeout:    Duration{5 * time.Minute},
			ReviewerDailyLimit: 8,
		},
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
	markJobsOnly(c, cfg.Notify, cfg.Jobs)
	for i := range cfg.Notify {
		cfg.Notify[i].LinkBase = cfg.HTTP.LinkBase()
	}
	checkAutomations(c, cfg.Automations, cfg.Gateway.Kind)
}

// Read reads a stream as the config at path. Any error is Problems.
func Read(path string, stream io.Reader) (*Config, error) {
	data, err := io.ReadAll(io.LimitReader(stream, MaxSize+1))
	if len(data) > MaxSize {
		return nil, Problems{{File: path, Message: "is larger than 4 MiB, the limit; check that it is the right file"}}
	}
	if err == nil {
		data, err = decode(data)
	}
	if err != nil {
		return nil, unreadable(path, err)
	}
	return Parse(path, data)
}

func unreadable(path string, err error) Problems {
	return Problems{{File: path, Message: fmt.Sprintf("cannot be read (%v); check that it is the right file, and its owner and mode", err)}}
}

// Parse reads data as the config at path. Any error is Problems.
func Parse(path string, data []byte) (*Config, error) {
	cfg, problems := parseWith(newSecretFiles(), path, data)
	if problems != nil {
		return nil, problems
	}
	return cfg, nil
}

func parseWith(files secretFiles, path string, data []byte) (*Config, Problems) {
	cfg := defaults()
	cfg.ReadAt = time.Now().Round(0)
	doc := &document{path: path, lines: map[string]int{}, secretFiles: files, secretsRead: map[string]secret.Value{}}
	doc.scan(data)
	if doc.problems == nil {
		if err := toml.Unmarshal(data, cfg); err != nil {
			return nil, Problems{doc.syntaxProblem(data, err)}
		}
		cfg.check(checker{doc: doc, cfg: cfg})
	}
	if doc.problems != nil {
		slices.SortStableFunc(doc.problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
		return nil, doc.problems
	}
	maps.Copy(files.lastGood, doc.secretsRead)
	return cfg, nil
}
