package config

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/unicode/norm"

	"github.com/clawsup/clawsup/internal/pattern"
)

// Table is the name of a table or a list at the top of the config.
type Table string

// The tables whose absence matters to others.
const (
	TableGateway    Table = "gateway"
	TableRestart    Table = "restart"
	TableHTTP       Table = "http"
	TableAutomation Table = "automation"
)

// section is one table or one entry of a list, as it is written.
type section struct {
	table Table // empty for what stands before the first header
	line  int
	text  []byte
	// unreadable stands for a whole file that cannot be read, and so may hold anything.
	unreadable bool
}

// tableHeader also matches one that has lost the brackets of one side.
var tableHeader = pattern.New(`^\s*(?:\[+\s*(\w+)\s*\]*|(\w+)\]+)\s*(?:#.*)?\s*$`)

// tableOf returns the table that a line opens or was meant to open, and "" if it opens none.
func tableOf(line []byte) Table {
	m := tableHeader().FindStringSubmatch(string(line))
	if m == nil {
		return ""
	}
	// [expect] is a mistake for [job.expect]. It must invalidate its job, which would otherwise pass with no evidence.
	ofJob := []string{"expect", "env", "patterns"}
	meant := nearest(m[1]+m[2], slices.Concat(topKeys(), ofJob))
	if slices.Contains(ofJob, meant) {
		return ""
	}
	return Table(meant)
}

func split(text []byte) []section {
	sections, number := []section{{line: 1}}, 0
	for line := range bytes.Lines(text) {
		number++
		if table := tableOf(line); table != "" {
			sections = append(sections, section{table: table, line: number})
		}
		last := &sections[len(sections)-1]
		last.text = append(last.text, line...)
	}
	return sections
}

// salvage returns the config of an invalid text's valid sections.
func (s *Source) salvage(text []byte) *Config {
	var valid, invalid []section
	// Each is read alone first, since the parser stops at a syntax error, and may place it far too late.
	for _, part := range split(text) {
		if toml.Unmarshal(part.text, &map[string]any{}) == nil {
			valid = append(valid, part)
		} else {
			invalid = append(invalid, part)
		}
	}
	for {
		cfg, problems := parseWith(s.secrets, s.path, join(valid))
		if problems == nil {
			return s.restrict(cfg, invalid, valid)
		}
		var rest []section
		for _, part := range valid {
			if slices.ContainsFunc(problems, part.contains) {
				invalid = append(invalid, part)
			} else {
				rest = append(rest, part)
			}
		}
		if len(rest) == len(valid) { // a fault with no line could be anywhere
			return s.restrict(s.checkedDefaults(), slices.Concat(invalid, valid), nil)
		}
		valid = rest
	}
}

func (s *Source) checkedDefaults() *Config {
	cfg, _ := parseWith(s.secrets, s.path, nil) // the defaults have no fault
	return cfg
}

// join puts each section on the lines that it had.
func join(sections []section) (text []byte) {
	line := 1
	for _, part := range sections {
		text = append(text, bytes.Repeat([]byte("\n"), part.line-line)...)
		text = append(text, part.text...)
		line = part.line + bytes.Count(part.text, []byte("\n"))
	}
	return text
}

func (s section) contains(p Problem) bool {
	return p.Line >= s.line && p.Line <= s.line+bytes.Count(bytes.TrimSuffix(s.text, []byte("\n")), []byte("\n"))
}

// restrict makes cfg, which has only the valid sections, safe to use: it turns off whatever a default could make harmful.
func (s *Source) restrict(cfg *Config, invalid, valid []section) *Config {
	cfg.invalid = invalid
	among := func(sections []section, table Table) bool {
		return slices.ContainsFunc(sections, func(part section) bool { return part.table == table })
	}
	for _, key := range topKeys() {
		// Keys before the first header may belong to any table whose header is missing.
		if table := Table(key); among(invalid, table) || among(invalid, "") && !among(valid, table) {
			cfg.IncompleteTables = append(cfg.IncompleteTables, table)
		}
	}
	// If the accepted config was empty, the gateway has been watched with the defaults all along, so that may go on.
	ranOnDefaults := s.hasAccepted && !setsAnyKey(s.accepted)
	if cfg.IsIncomplete(TableGateway) && !ranOnDefaults {
		cfg.Gateway.Kind = KindNone
	}
	if cfg.IsIncomplete(TableRestart) {
		cfg.Restart.RequireApproval = true
	}
	mentionsToken := func(part section) bool { return bytes.Contains(bytes.ToLower(part.text), []byte("token")) }
	if cfg.IsIncomplete(TableHTTP) || cfg.HTTP.Token == "" && slices.ContainsFunc(invalid, mentionsToken) {
		cfg.HTTP.Listen = ""
	}
	return cfg
}

// IsIncomplete reports whether a table, or an entry of a list, was left out for its faults.
func (cfg *Config) IsIncomplete(table Table) bool {
	return slices.Contains(cfg.IncompleteTables, table)
}

// HasInvalidJob reports whether a job has no entry here, but seems to have one that is invalid. What it must prove is then unknown.
func (cfg *Config) HasInvalidJob(job string) bool {
	if _, found := cfg.Job(job); found || cfg.invalid == nil {
		return false
	}
	asValue := regexp.MustCompile(`(?m)[="'“‘]\s*` + regexp.QuoteMeta(job) + `\s*($|["'”’#])`)
	return slices.ContainsFunc(cfg.invalid, func(part section) bool {
		// Any table may have run into a job whose header is missing.
		return part.unreadable || asValue.MatchString(strings.ReplaceAll(norm.NFC.String(string(part.text)), "\u00a0", " "))
	})
}
