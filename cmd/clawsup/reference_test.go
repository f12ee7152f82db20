package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/clawsup/clawsup/internal/doctor/finding"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/prose"
)

const referenceFile = "../../docs/reference.md"

func TestReferenceIsInStepWithTheCode(t *testing.T) {
	text, err := os.ReadFile(referenceFile)
	if err != nil {
		t.Fatal(err)
	}
	page := string(text)
	for name, write := range map[string]func(*section){
		"commands": (*section).commands, "config": (*section).config, "exit codes": (*section).exitCodes, "JSON": (*section).json,
		"metrics": (*section).metrics, "incidents": (*section).incidents, "findings": (*section).findings,
	} {
		opening, closing := "<!-- generated: "+name+" -->\n", "<!-- end -->\n"
		before, rest, _ := strings.Cut(page, opening)
		old, after, found := strings.Cut(rest, closing)
		if !found {
			t.Fatalf("the page has no %s", opening)
		}
		s := &section{t: t, old: old, words: vocabulary{}}
		write(s)
		fresh := "\n" + strings.TrimSpace(s.text.String()) + "\n\n"
		if fresh != old && !*update {
			t.Errorf("the section %q is out of date; run `go test ./cmd/clawsup -run Reference -update`", name)
		}
		page = before + opening + fresh + closing + after
	}
	if *update {
		if err := os.WriteFile(referenceFile, []byte(page), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// section is one generated part of the reference.
type section struct {
	t     *testing.T
	old   string
	text  strings.Builder
	words vocabulary
}

func (s *section) printf(format string, args ...any) { fmt.Fprintf(&s.text, format, args...) }

func (s *section) header(titles ...string) {
	s.printf("\n| %s |\n|%s\n", strings.Join(titles, " | "), strings.Repeat(" --- |", len(titles)))
}

func (s *section) row(cells ...string) {
	for _, cell := range cells {
		s.printf("| %s ", strings.ReplaceAll(cell, "|", `\|`))
	}
	s.printf("|\n")
}

// meaning returns the last cell of a row, which is written by hand in the page itself.
func (s *section) meaning(heading, first string) string {
	_, table, _ := strings.Cut(s.old, heading+"\n")
	table, _, _ = strings.Cut(table, "\n#")
	found := regexp.MustCompile(`(?m)^\| ` + regexp.QuoteMeta(first) + ` (?:.* )?\| (.*) \|$`).FindStringSubmatch(table)
	if found == nil || found[1] == "" {
		s.t.Errorf("%s %s needs its meaning: run with -update, then fill in its row in docs/reference.md", heading, first)
		return ""
	}
	return strings.ReplaceAll(found[1], `\|`, "|")
}

func quoted(words ...string) string {
	if len(words) == 0 {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

func (s *section) commands() {
	for _, cmd := range commands() {
		if cmd.HasSubCommands() && !cmd.HasLocalFlags() && cmd.Long == "" { // it only holds others
			continue
		}
		s.printf("\n### %s\n\n`%s %s`\n\n%s\n", nameOf(cmd), cmd.Parent().CommandPath(), cmd.Use, cmp.Or(cmd.Long, cmd.Short+"."))
		listed := false
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if f.Hidden || f.Name == "json" {
				return
			}
			if !listed {
				s.header("Flag", "Meaning")
			}
			listed = true
			value, usage := pflag.UnquoteUsage(f)
			spelled := strings.TrimSpace("--" + f.Name + " " + strings.ToUpper(value))
			if f.Shorthand != "" {
				spelled = "-" + f.Shorthand + ", " + spelled
			}
			if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
				usage += " (default " + quoted(f.DefValue) + ")"
			}
			s.row(quoted(spelled), usage)
		})
	}
}

func (s *section) config() {
	keys, heading := configKeys(s.t), ""
	for _, key := range keys {
		if slices.ContainsFunc(keys, func(k configKey) bool {
			return k.table == key.table && k.kind() == "secret" && (key.name == k.name+"_file" || key.name == k.name+"_env")
		}) {
			continue
		}
		if next := "### " + quoted(key.table); next != heading {
			heading = next
			s.printf("\n%s\n", heading)
			s.header("Key", "Takes", "Default", "Meaning")
		}
		takes, preset := key.kind(), ""
		if words := s.words.wordsOf(s.t, key.value.Type()); takes == "text" && len(words) > 0 {
			takes = quoted(words...)
		}
		if !key.value.IsZero() || takes == "boolean" {
			written, _ := json.Marshal(key.value.Interface()) // these are spelled as in TOML
			preset = quoted(strings.ReplaceAll(string(written), ",", ", "))
		}
		if trueUnlessGiven := []string{"enabled", "alerts"}; slices.Contains(trueUnlessGiven, key.name) { // entries have no defaults
			preset = quoted("true")
		}
		s.row(quoted(key.name), takes, preset, s.meaning(heading, quoted(key.name)))
	}
}

func (s *section) exitCodes() {
	s.header("Code", "Meaning")
	for _, code := range append([]constant{{value: "0"}}, exitCodes(s.t)...) {
		s.row(code.value, s.meaning("", code.value))
	}
}

func (s *section) json() {
	objects, lists := map[string]reflect.Type{}, map[string][]string{}
	var describe func(typ reflect.Type) string
	describe = func(typ reflect.Type) string {
		inner, kind := innermost(typ), kindOf(typ)
		if words := s.words.wordsOf(s.t, inner); len(words) > 0 {
			lists[titleOf(inner)] = words
			return strings.TrimSuffix(kind, "text") + "*" + titleOf(inner) + "*"
		}
		if kindOf(inner) != "object" {
			return kind
		}
		if title := titleOf(inner); objects[title] == nil {
			objects[title] = inner
			for _, f := range fieldsOf(inner) {
				describe(f.typ)
			}
		} else if objects[title] != inner {
			s.t.Errorf("%v and %v have one name in the reference", inner, objects[title])
		}
		return strings.TrimSuffix(kind, "object") + "*" + titleOf(inner) + "*"
	}

	s.header("Command", "Prints")
	for _, command := range slices.Sorted(maps.Keys(documents())) {
		var prints []string
		for _, document := range documents()[command] {
			prints = append(prints, describe(reflect.TypeOf(document)))
		}
		s.row(quoted(command), strings.Join(prints, ", or "))
	}
	s.row("any of them, with no result", describe(reflect.TypeFor[errorReport]()))
	s.header("Object", "Fields")
	for _, title := range slices.Sorted(maps.Keys(objects)) {
		var fields []string
		for _, f := range fieldsOf(objects[title]) {
			field := quoted(f.name) + map[bool]string{true: "?"}[f.optional]
			fields = append(fields, strings.TrimSuffix(field+" ("+describe(f.typ)+")", " (text)"))
		}
		s.row("*"+title+"*", strings.Join(fields, ", "))
	}
	s.header("Text", "Is one of")
	for _, title := range slices.Sorted(maps.Keys(lists)) {
		s.row("*"+title+"*", quoted(lists[title]...))
	}
}

// titleOf turns record.JobStatus into "job status", and audit.Report into "audit report".
func titleOf(typ reflect.Type) string {
	title := strings.ToLower(regexp.MustCompile(`([a-z])([A-Z])`).ReplaceAllString(typ.Name(), "$1 $2"))
	if pkg := path.Base(typ.PkgPath()); pkg != "record" && pkg != "ops" && pkg != "clawsup" {
		return pkg + " " + title
	}
	return title
}

func (s *section) metrics() {
	s.header("Metric", "Type", "Meaning")
	for _, m := range metricFamilies() {
		s.row(quoted(m.name), m.kind, m.help)
	}
}

func (s *section) incidents() {
	s.header("Code", "Severity", "Meaning", "Opens after", "Next")
	for _, p := range incident.Catalogue() {
		after := ""
		if p.After > 0 {
			after = prose.Duration(p.After)
		}
		s.row(quoted(p.Code), string(p.Severity), strings.NewReplacer("{", "", "}", "").Replace(p.Title), after, p.Fix)
	}
}

func (s *section) findings() {
	s.header("Code", "At worst", "Meaning")
	for _, kind := range finding.Catalogue() {
		s.row(quoted(string(kind.Code)), string(kind.Severity), kind.Meaning)
	}
}
