package doctor

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/unitfile"
)

// maxValue is the length from which a variable counts as unknown, so that doubling cannot run away.
const maxValue = 8 << 10

// shell follows `sh [FLAGS] -c TEXT` and `sh [FLAGS] SCRIPT`.
func (t *trail) shell(name string, args []string, c setting) {
	var letters string
	for ; len(args) > 0 && strings.IndexAny(args[0], "-+") == 0; args = args[1:] {
		switch flag := args[0]; {
		case flag == "--login":
			letters += "l"
		case strings.HasPrefix(flag, "--"):
		default:
			if letters += flag; strings.HasSuffix(strings.ToLower(flag), "o") && len(args) > 1 {
				args = args[1:] // as in -euo pipefail
			}
		}
	}
	if strings.ContainsAny(letters, "li") || name == "bash" && c.vars["BASH_ENV"] != "" || name == "zsh" && !t.absent(c.vars["HOME"]+"/.zshenv") {
		c.vars["PATH"], c.vars["USER"] = unknown, unknown // a profile is read first
	}
	switch {
	case len(args) == 0 || !isKnown(args[0]):
	case strings.Contains(letters, "c"):
		t.shellText(args[0], args[min(2, len(args)):], c)
	default:
		if file := t.script(args[0], c); file != "" {
			t.shellFile(file, args[1:], c)
		}
	}
}

func (t *trail) shellFile(file string, args []string, c setting) {
	if t.scripts[file] {
		return
	}
	t.scripts[file] = true
	if text, err := t.files.ReadFile(file); err == nil {
		c.script, c.optional = file, true
		t.shellText(string(text), args, c)
	}
}

// shellText reads shell code in order. Code that does not parse, such as zsh's own, is unknown.
func (t *trail) shellText(text string, args []string, c setting) {
	code, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return
	}
	c.source, c.interprets = text, ""
	r := &reading{trail: t, setting: c, args: args, assigned: map[string]bool{}, functions: map[string]*syntax.Stmt{}}
	syntax.Walk(code, r.visit)
}

// reading is a shell's state part way through its code. Branches are not
// told apart, so whatever they could disagree on becomes unknown.
type reading struct {
	trail *trail
	setting
	args      []string
	assigned  map[string]bool
	functions map[string]*syntax.Stmt // a body is nil once it has been read
	// sourced means that another file may have set any variable.
	sourced bool
}

func (r *reading) visit(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.FuncDecl:
		if n.Name != nil {
			r.functions[n.Name.Value] = n.Body
		}
		return false
	case *syntax.DeclClause:
		r.assign(n.Args)
	case *syntax.Stmt:
		if call, ok := n.Cmd.(*syntax.CallExpr); ok {
			r.call(call, n)
		} else if _, chain := n.Cmd.(*syntax.BinaryCmd); !chain {
			_, declares := n.Cmd.(*syntax.DeclClause)
			r.optional = r.optional || !declares
		}
	}
	return true
}

func (r *reading) assign(assigns []*syntax.Assign) {
	for _, a := range assigns {
		if a.Name == nil || a.Naked {
			continue
		}
		name, value := a.Name.Value, unknown
		if a.Array == nil && !a.Append {
			value = r.expand(a.Value)
		}
		old := r.vars[name]
		switch {
		case name == "PATH" && strings.Contains(value, old):
		case name == "PATH" && r.assigned[name]:
			value += ":" + old
		case name == "PATH" && r.script != "":
			r.pathAt = place{file: r.script, key: keyShellFile}
		case r.assigned[name] && value != old:
			value = unknown
		}
		if name == "PATH" {
			value = strings.ReplaceAll(value, ":~/", ":"+r.vars["HOME"]+"/")
		}
		r.vars[name], r.assigned[name] = value, true
	}
}

// expand returns the value of a word, which has unknown in it if only running would tell.
func (r *reading) expand(word *syntax.Word) string {
	value, ok := unitfile.ExpandWord(word, func(name string, hasDefault bool) string {
		if value, set := r.vars[name]; set || hasDefault && !r.sourced && !strings.ContainsAny(name[:1], "0123456789@*") {
			return value
		}
		return unknown
	})
	if !ok || len(value) > maxValue {
		return unknown + literalEnd(word)
	}
	return value
}

// literalEnd returns the plain text that ends a word, such as the label in "gui/$(id -u)/label".
func literalEnd(word *syntax.Word) string {
	parts := word.Parts
	if quoted, ok := parts[len(parts)-1].(*syntax.DblQuoted); ok && len(quoted.Parts) > 0 {
		parts = quoted.Parts
	}
	if text, ok := parts[len(parts)-1].(*syntax.Lit); ok {
		return text.Value[max(0, len(text.Value)-maxValue):]
	}
	return ""
}

func (r *reading) words(words []*syntax.Word) []string {
	var argv []string
	for _, word := range words {
		_, bare := word.Parts[0].(*syntax.ParamExp)
		switch {
		case r.source[word.Pos().Offset():min(int(word.End().Offset()), len(r.source))] == `"$@"`:
			argv = append(argv, r.args...)
		case bare:
			argv = append(argv, strings.Fields(r.expand(word))...)
		default:
			argv = append(argv, r.expand(word))
		}
	}
	return argv
}

func (r *reading) call(call *syntax.CallExpr, stmt *syntax.Stmt) {
	argv := r.words(call.Args)
	for len(argv) > 1 && (argv[0] == "exec" || argv[0] == "command") && !strings.HasPrefix(argv[1], "-") {
		argv = argv[1:]
	}
	if len(argv) == 0 {
		r.assign(call.Assigns)
		return
	}
	if body, defined := r.functions[argv[0]]; defined {
		r.functions[argv[0]] = nil
		if outer := r.args; body != nil {
			r.args = argv[1:]
			syntax.Walk(body, r.visit)
			r.args = outer
		}
		return
	}
	if r.builtin(argv) {
		return
	}
	if !r.optional {
		r.checkRedirects(stmt.Redirs)
	}
	c := r.setting
	c.background = c.background || stmt.Background
	if len(call.Assigns) > 0 {
		c.vars = maps.Clone(c.vars)
		for _, a := range call.Assigns {
			c.vars[a.Name.Value] = r.expand(a.Value)
		}
	}
	r.trail.run(argv, c)
	r.optional = true // what follows may depend on what this did
}

func (r *reading) checkRedirects(redirects []*syntax.Redirect) {
	for _, to := range redirects {
		if !slices.Contains([]syntax.RedirOperator{syntax.RdrOut, syntax.AppOut, syntax.RdrAll, syntax.AppAll}, to.Op) {
			continue
		}
		if file := r.absolute(r.expand(to.Word)); file != "" && isKnown(file) {
			r.trail.checkLog(r.trail.s, r.trail.at, file)
		}
	}
}

var changesSetting = pattern.New(`(?m)PATH|USER|\b(?:source|eval)\b|(?:^|\s)\.\s`)

// builtin applies a command that the shell runs itself, and reports whether argv is one.
func (r *reading) builtin(argv []string) bool {
	switch argv[0] {
	case "cd", "pushd":
		if r.dir = r.absolute(argv[len(argv)-1]); len(argv) != 2 || !isKnown(r.dir) || r.optional && r.trail.absent(r.dir) {
			r.dir = ""
		} else if !r.optional && r.trail.absent(r.dir) {
			r.trail.checkWorkDir(r.trail.s, r.trail.at, r.dir)
			r.dir = ""
		}
	case "source", ".", "eval":
		text, err := r.trail.files.ReadFile(r.absolute(argv[min(1, len(argv)-1)]))
		if r.sourced = true; err != nil || changesSetting.Match(text) {
			r.vars["PATH"], r.vars["USER"] = unknown, unknown
		}
	case "shift":
		r.args = []string{unknown}
	case "set", "umask", "ulimit", "unset", "trap", "shopt":
	case ":", "[", "test", "true", "false", "echo", "printf", "command", "type", "hash", "exec", "exit", "return", "read", "wait", "kill", "popd", "alias", "let":
		r.optional = true
	default:
		return false
	}
	return true
}

// testsFor reports whether shell code checks that a program exists.
func testsFor(code, program string) bool {
	return regexp.MustCompile(`(?:command -v|which|type(?: -\w+)?|hash|-x) +"?(?:\S*/)?` + regexp.QuoteMeta(strings.ToValidUTF8(filepath.Base(program), "")) + `\b`).MatchString(code)
}
