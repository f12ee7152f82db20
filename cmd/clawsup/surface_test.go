package main

import (
	"encoding"
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/audit"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/install"
	"github.com/clawsup/clawsup/internal/ops"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/metrics"
)

// This file reads from the code what users and their scripts rely on. The
// reference is written from it, and the released names are held to it.

// documents has the types that each command prints under --json.
func documents() map[string][]any {
	return map[string][]any{
		"ack":           {record.Acknowledged{}},
		"chat remove":   {install.ChatSetup{}, record.Restart{}},
		"chat setup":    {install.ChatSetup{}, record.Restart{}},
		"forget":        {ops.Forgotten{}},
		"approve":       {record.Restart{}},
		"audit":         {audit.Report{}},
		"cancel":        {record.Restart{}},
		"config check":  {configCheck{}},
		"config init":   {configWritten{}},
		"doctor":        {[]record.Finding{}},
		"guard":         {admission{}},
		"incidents":     {[]record.Incident{}},
		"install":       {install.Report{}},
		"launchd-check": {launchdReport{}},
		"logs":          {runOutput{}},
		"mcp remove":    {install.AgentSetup{}},
		"mcp setup":     {install.AgentSetup{}},
		"notify retry":  {ops.Backlog{}},
		"notify test":   {[]record.ChannelTest{}},
		"pause":         {pauseState{}},
		"rehearse":      {record.Rehearsal{}},
		"restart":       {record.Restart{}},
		"restarts":      {[]record.Restart{}, record.Restart{}},
		"run":           {record.Run{}},
		"runs":          {[]record.Run{}},
		"smoke":         {record.Smoke{}},
		"status":        {record.Status{}},
		"tree":          {[]record.ProcessNode{}},
		"undo":          {record.Restart{}, record.UndoChoice{}, []record.UndoChoice{}},
		"uninstall":     {install.Removal{}},
		"unpause":       {pauseState{}},
		"update":        {record.Restart{}, record.Update{}},
		"version":       {buildInfo{}},
	}
}

func TestEveryJSONCommandDeclaresItsDocument(t *testing.T) {
	unused := documents()
	for _, cmd := range commands() {
		if _, declared := unused[nameOf(cmd)]; declared != (cmd.Flags().Lookup("json") != nil) {
			t.Errorf("`%s` must have both --json and a line in documents(), or neither", cmd.CommandPath())
		}
		delete(unused, nameOf(cmd))
	}
	for name := range unused {
		t.Errorf("documents() has %q, which is no command", name)
	}
}

// commands lists those that the help shows, each before its own subcommands.
func commands() []*cobra.Command {
	var below func(parent *cobra.Command) []*cobra.Command
	below = func(parent *cobra.Command) (all []*cobra.Command) {
		for _, cmd := range parent.Commands() {
			if !cmd.Hidden {
				all = append(append(all, cmd), below(cmd)...)
			}
		}
		return all
	}
	return below(new(app).rootCommand())
}

func nameOf(cmd *cobra.Command) string { return strings.TrimPrefix(cmd.CommandPath(), "clawsup ") }

// configKey is one key of config.toml.
type configKey struct {
	table string // as its header is written
	name  string
	value reflect.Value // its default
}

// kind is what may be written for the key.
func (k configKey) kind() string {
	switch k.value.Interface().(type) {
	case config.Duration:
		return "duration"
	case config.Size:
		return "size"
	case config.Command:
		return "command"
	case secret.Value:
		return "secret"
	}
	return kindOf(k.value.Type())
}

func configKeys(t *testing.T) (keys []configKey) {
	defaults, err := config.Parse("config.toml", nil)
	if err != nil {
		t.Fatal(err)
	}
	isTable := func(t reflect.Type) bool {
		return t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
	}
	var walk func(table, prefix string, v reflect.Value)
	walk = func(table, prefix string, v reflect.Value) {
		var entries []func() // they come after the table's own keys
		for field, value := range v.Fields() {
			switch name := field.Tag.Get("toml"); {
			case name == "" || name == "-":
			case isTable(field.Type) && table == "":
				walk("["+name+"]", "", value)
			case isTable(field.Type):
				walk(table, prefix+name+".", value)
			case field.Type.Kind() == reflect.Slice && isTable(field.Type.Elem()):
				header := "[[" + strings.TrimPrefix(strings.Trim(table, "[]")+"."+prefix+name, ".") + "]]"
				entries = append(entries, func() { walk(header, "", reflect.Zero(field.Type.Elem())) })
			default:
				keys = append(keys, configKey{table, prefix + name, value})
			}
		}
		for _, walkEntry := range entries {
			walkEntry()
		}
	}
	walk("", "", reflect.ValueOf(*defaults))
	return keys
}

// jsonField is one field of a JSON object.
type jsonField struct {
	name     string
	typ      reflect.Type
	optional bool
}

// fieldsOf lists what encoding/json writes for an object.
func fieldsOf(object reflect.Type) (fields []jsonField) {
	for field := range object.Fields() {
		switch name, options, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous:
			for _, f := range fieldsOf(innermost(field.Type)) {
				f.optional = f.optional || field.Type.Kind() == reflect.Pointer
				fields = append(fields, f)
			}
		case name == "" && field.IsExported():
			fields = append(fields, jsonField{field.Name, field.Type, false})
		case name != "-" && field.IsExported():
			fields = append(fields, jsonField{name, field.Type, strings.Contains(options, "omit")})
		}
	}
	return fields
}

// innermost looks through pointers, arrays and maps.
func innermost(t reflect.Type) reflect.Type {
	for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map}, t.Kind()) {
		t = t.Elem()
	}
	return t
}

func kindOf(t reflect.Type) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return "time"
	case kind == reflect.Pointer:
		return kindOf(t.Elem())
	case kind == reflect.Slice, kind == reflect.Array:
		return "array of " + kindOf(t.Elem())
	case kind == reflect.Map:
		return "table of " + kindOf(t.Elem())
	case kind == reflect.Struct:
		return "object"
	case kind == reflect.String:
		return "text"
	case kind == reflect.Bool:
		return "boolean"
	case kind == reflect.Interface:
		return "number or text"
	}
	return "number"
}

// constant is a named literal in the source.
type constant struct{ name, typ, value string }

// constantsIn reads a package's constants, which reflection cannot list.
func constantsIn(t *testing.T, dir string) (constants []constant) {
	files, _ := filepath.Glob(filepath.Join(dir, "*.go")) // the pattern is sound
	for _, file := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		source, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(source) {
			spec, ok := node.(*ast.ValueSpec)
			if !ok || len(spec.Values) != 1 {
				continue
			}
			if literal, ok := spec.Values[0].(*ast.BasicLit); ok {
				c := constant{name: spec.Names[0].Name, value: strings.Trim(literal.Value, `"`)}
				if typ, ok := spec.Type.(*ast.Ident); ok {
					c.typ = typ.Name
				}
				constants = append(constants, c)
			}
		}
	}
	return constants
}

// vocabulary knows the words that a field can hold, such as the verdicts. It is by package.
type vocabulary map[string][]constant

func (v vocabulary) wordsOf(t *testing.T, typ reflect.Type) (words []string) {
	typ = innermost(typ)
	dir, ours := strings.CutPrefix(typ.PkgPath(), path.Dir(path.Dir(reflect.TypeFor[config.Config]().PkgPath())))
	if !ours || typ.Kind() != reflect.String {
		return nil
	}
	if v[dir] == nil {
		v[dir] = constantsIn(t, "../.."+dir)
	}
	for _, c := range v[dir] {
		if c.typ == typ.Name() && c.value != "" {
			words = append(words, c.value)
		}
	}
	return words
}

func exitCodes(t *testing.T) []constant {
	return slices.DeleteFunc(constantsIn(t, "."), func(c constant) bool {
		_, err := strconv.Atoi(c.value)
		return err != nil || !strings.HasPrefix(c.name, "exit")
	})
}

// metricFamily is one metric, as the page declares it.
type metricFamily struct{ name, kind, help string }

func metricFamilies() (families []metricFamily) {
	for line := range strings.Lines(string(metrics.NewExporter().Page(metrics.Sample{}))) {
		switch words := strings.SplitN(strings.TrimSpace(line), " ", 4); {
		case strings.HasPrefix(line, "# HELP "):
			families = append(families, metricFamily{name: words[2], help: words[3]})
		case strings.HasPrefix(line, "# TYPE "):
			families[len(families)-1].kind = words[3]
		}
	}
	return families
}
