package main

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/clawsup/clawsup/internal/doctor/finding"
	"github.com/clawsup/clawsup/internal/incident"
)

var (
	update  = flag.Bool("update", false, "write the generated parts of docs/reference.md")
	release = flag.Bool("release", false, "add today's names to "+releasedFile)
)

// releasedFile has a line for each name that a release has promised. Lines are added, and never removed.
const releasedFile = "testdata/released.txt"

// mayLack ends the line of a JSON field that is not always there.
const mayLack = ", optional"

// promises lists today's names, in the lines of releasedFile.
func promises(t *testing.T) (lines []string) {
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	addFlags := func(command string, flags *pflag.FlagSet) {
		flags.VisitAll(func(f *pflag.Flag) {
			add("flag %s --%s: %s", command, f.Name, f.Value.Type())
			if f.Shorthand != "" {
				add("flag %s -%s: --%s", command, f.Shorthand, f.Name)
			}
		})
	}
	addFlags("clawsup", new(app).rootCommand().PersistentFlags())
	for _, cmd := range commands() {
		add("command %s", nameOf(cmd))
		addFlags(nameOf(cmd), cmd.LocalFlags())
	}
	words := vocabulary{}
	for _, key := range configKeys(t) {
		add("config %s %s: %s", key.table, key.name, key.kind())
		for _, word := range words.wordsOf(t, key.value.Type()) {
			add("config %s %s = %s", key.table, key.name, word)
		}
	}
	lines = append(lines, jsonPromises(t, words)...)
	for _, code := range exitCodes(t) {
		add("exit %s: %s", code.value, strings.TrimPrefix(code.name, "exit"))
	}
	for _, m := range metricFamilies() {
		add("metric %s: %s", m.name, m.kind)
	}
	for _, p := range incident.Catalogue() {
		add("incident %s", p.Code)
	}
	for _, kind := range finding.Catalogue() {
		add("finding %s", kind.Code)
	}
	return lines
}

func jsonPromises(t *testing.T, words vocabulary) (lines []string) {
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	var addFields func(at string, typ reflect.Type, within []reflect.Type)
	addFields = func(at string, typ reflect.Type, within []reflect.Type) {
		typ = innermost(typ)
		if kindOf(typ) != "object" || slices.Contains(within, typ) {
			return
		}
		for _, f := range fieldsOf(typ) {
			add("json %s.%s: %s%s", at, f.name, kindOf(f.typ), map[bool]string{true: mayLack}[f.optional])
			for _, word := range words.wordsOf(t, f.typ) {
				add("word %s = %s", f.name, word)
			}
			addFields(at+"."+f.name, f.typ, append(within, typ))
		}
	}
	addFields("(error) ", reflect.TypeFor[errorReport](), nil)
	for command, all := range documents() {
		for _, document := range all {
			add("json %s: %s", command, kindOf(reflect.TypeOf(document)))
			addFields(command+" ", reflect.TypeOf(document), nil)
		}
	}
	return lines
}

// broken returns the released lines that today's do not keep.
func broken(released, today []string) []string {
	kept := map[string]bool{}
	for _, line := range today {
		kept[line], kept[line+mayLack] = true, true
	}
	return slices.DeleteFunc(slices.Clone(released), func(line string) bool { return kept[line] })
}

func TestNothingReleasedHasDisappeared(t *testing.T) {
	text, err := os.ReadFile(releasedFile)
	if err != nil {
		t.Fatal(err)
	}
	released, today := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' }), promises(t)
	for _, line := range broken(released, today) {
		t.Errorf("released, and now gone or changed: %s", line)
	}
	if *release {
		all := slices.Compact(slices.Sorted(slices.Values(append(released, today...))))
		if err := os.WriteFile(releasedFile, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, kind := range []string{"command", "flag", "config", "json", "word", "exit", "metric", "incident", "finding"} {
		if !slices.ContainsFunc(released, func(line string) bool { return strings.HasPrefix(line, kind+" ") }) {
			t.Errorf("%s has no %s", releasedFile, kind)
		}
	}
}

func TestOnlyAdditionsKeepAPromise(t *testing.T) {
	const always, sometimes = "json run .job: text", "json run .job: text" + mayLack
	for _, tt := range []struct {
		released string
		today    []string
		kept     bool
	}{
		{always, []string{"command new", always}, true},
		{sometimes, []string{always}, true},
		{always, []string{sometimes}, false},
		{always, []string{"json run .job: number"}, false},
		{always, []string{"json run .job_name: text"}, false},
	} {
		if kept := len(broken([]string{tt.released}, tt.today)) == 0; kept != tt.kept {
			t.Errorf("%q by %q: kept is %t", tt.released, tt.today, kept)
		}
	}
}
