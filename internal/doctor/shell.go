package doctor

import (
	"errors"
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
	c.script, c.optional = file, true
	switch text, err := t.files.ReadFile(file); {
	case errors.Is(err, unitfile.ErrTooLarge):
		t.cannotRead(c, unitfile.ErrTooLarge)
	case unitfile.HasCarriageReturns(string(text)):
		t.carriageReturns(t.s, t.at, file)
	case err == nil:
		t.shellText(string(text), args, c)
	}
}

// shellText reads shell code in order. Code that does not parse, such as zsh's own, is unknown.
func (t *trail) shellText(text string, args []string, c setting) {
	if !t.spend(len(text), c) {
		return
	}
	code, err := unitfile.ParseShell(text)
	if errors.Is(err, unitfile.ErrTooDeep) {
		t.giveUp(c, err)
	}
	if err != nil {
		return
	}
	c.source, c.interprets = text, ""
	r := &reading{trail: t, setting: c, args: args, assigned: map[string]bool{}, functions: map[string]*syntax.Stmt{}}
	r.walk(code)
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

// walk visits the nodes of code in order, as deep as the trail may go.
func (r *reading) walk(code syntax.Node) {
	syntax.Walk(code, func(node syntax.Node) bool {
		if node != nil && r.trail.descend(r.setting) && r.visit(node) {
			return true // Walk calls again with nil when it leaves the node
		}
		r.trail.depth--
		return false
	})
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
		if r.script != "" && unitfile.EndsInCarriageReturn(r.source, n) {
			r.trail.carriageReturns(r.trail.s, r.trail.at, r.script)
		}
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
		if len(value) > maxValue {
			value = unknown
		}
		r.vars[name], r.assigned[name] = value, true
	}
}

// expand returns the value of a word, which has unknown in it if only running would tell.
func (r *reading) expand(word *syntax.Word) string {
	if r.trail.gaveUp {
		return unknown
	}
	value, ok := unitfile.ExpandWord(word, func(name string, hasDefault bool) string {
		if value, set := r.vars[name]; set || hasDefault && !r.sourced && !strings.ContainsAny(name[:1], "0123456789@*") {
			return value
		}
		return unknown
	})
	if !r.trail.spend(len(value), r.setting) || !ok || len(value) > maxValue {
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
		fields := r.fields(word)
		if !r.trail.spend(workOf(fields), r.setting) {
			return nil
		}
		argv = append(argv, fields...)
	}
	return argv
}

// fields returns the arguments that one word becomes.
func (r *reading) fields(word *syntax.Word) []string {
	if r.source[word.Pos().Offset():min(int(word.End().Offset()), len(r.source))] == `"$@"` {
		return r.args
	}
	if _, bare := word.Parts[0].(*syntax.ParamExp); bare {
		return strings.Fields(r.expand(word))
	}
	return []string{r.expand(word)}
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
			r.walk(body)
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
	for _, a := range call.Assigns {
		defer r.setForOneCommand(a.Name.Value, r.expand(a.Value))()
	}
	r.trail.run(argv, c)
	r.optional = true // what follows may depend on what this did
}

// setForOneCommand sets a variable until undo is called. Copying them all would make a long script slow.
func (r *reading) setForOneCommand(name, value string) (undo func()) {
	old, wasSet := r.vars[name]
	r.vars[name] = value
	if !wasSet {
		return func() { delete(r.vars, name) }
	}
	return func() { r.vars[name] = old }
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
		r.sourceFile(r.absolute(argv[min(1, len(argv)-1)]))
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

// sourceFile forgets what a file that the shell reads in may have changed.
func (r *reading) sourceFile(file string) {
	r.sourced = true
	text, err := r.trail.files.ReadFile(file)
	if !r.trail.spend(len(text), r.setting) {
		return
	}
	if unitfile.HasCarriageReturns(string(text)) {
		r.trail.carriageReturns(r.trail.s, r.trail.at, file)
	}
	if err != nil || changesSetting.Match(text) {
		r.vars["PATH"], r.vars["USER"] = unknown, unknown
	}
}

// testsFor reports whether shell code checks that a program exists.
func (t *trail) testsFor(code, program string) bool {
	const test = `(?:command -v|which|type(?: -\w+)?|hash|-x) +"?(?:\S*/)?`
	key := [2]string{code, program}
	if _, known := t.tested[key]; !known {
		t.tested[key] = regexp.MustCompile(test + regexp.QuoteMeta(strings.ToValidUTF8(program, "")) + `\b`).MatchString(code)
	}
	return t.tested[key]
}
