package doctor

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/doctor/finding"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/unitfile"
)

// unknown stands in for a word or variable that only running the command would tell.
const unknown = "\x00"

func isKnown(word string) bool { return !strings.Contains(word, unknown) }

// trail follows one command of a service through wrappers, interpreters and
// scripts, as the kernel and a shell would, and runs none of them.
type trail struct {
	*exam
	s       *service
	at      place
	does    behaviour
	steps   int
	scripts map[string]bool // those already read
	// tested remembers testsFor, by code and program.
	tested map[[2]string]bool

	work, depth int
	gaveUp      bool
}

// setting is the circumstances in which a command is started.
type setting struct {
	vars   map[string]string
	pathAt place  // where PATH was last replaced
	dir    string // empty when unknown
	// search is where the manager itself looks for the first program, in place of PATH.
	search string
	// script is the shell script that makes the call, and source is its text.
	script, source string
	// optional marks a call that may never be reached, so only known tools are judged.
	optional bool
	// interprets is the file whose first line led to this command.
	interprets string
	background bool
}

// follow checks that argv can start, and returns what it does.
func (e *exam) follow(s *service, at place, argv []string, search string) behaviour {
	c := setting{vars: map[string]string{}, pathAt: s.pathAt, dir: s.dir, search: search}
	for _, entry := range s.env {
		name, value, _ := strings.Cut(entry, "=")
		c.vars[name] = value
	}
	t := &trail{exam: e, s: s, at: at, scripts: map[string]bool{}, tested: map[[2]string]bool{}}
	t.run(argv, c)
	return t.does
}

func (t *trail) run(argv []string, c setting) {
	t.steps++
	if len(argv) == 0 || argv[0] == "" || !t.spend(workOf(argv), c) {
		return
	}
	name := filepath.Base(argv[0])
	t.observe(name, argv, c)
	if !isKnown(argv[0]) || c.optional && !worthFollowing(argv[0]) || !t.spend(commandWork+wordWork*len(c.vars), c) {
		return
	}
	file := t.locate(argv[0], c)
	c.search, c.vars = "", maps.Clone(c.vars)
	if file != "" && c.interprets == "" {
		t.checkStable(t.s, t.at, file)
		t.firstLine(file, argv[1:], c)
	} else if file != "" {
		t.checkStable(t.s, place{t.at.file, t.at.line, "PATH"}, file)
	}
	t.arguments(name, file, argv[1:], c)
}

// locate returns the file that program names, or reports why there is none.
func (t *trail) locate(program string, c setting) string {
	judged := !c.optional || isTool(filepath.Base(program))
	if !strings.Contains(program, "/") {
		path := cmp.Or(c.search, c.vars["PATH"])
		if !isKnown(path) {
			return ""
		}
		file := t.files.LookPath(program, path)
		if file == "" && judged && (!t.s.elsewhere || c.script != "") {
			t.notOnPath(program, path, c)
		}
		return file
	}
	file := c.absolute(program)
	info, err := t.stat(file)
	switch {
	case file == "" || !judged && err != nil:
	case judged && t.missing(t.s, t.at, file):
		t.checkStable(t.s, t.at, file)
		fix := "Install it, or correct the path."
		if other := t.findElsewhere(filepath.Base(file)); other != "" {
			fix = "Write this path in its place:\n" + other
		}
		t.notFound(program, c, "does not exist."+unexpanded(t.s, program), fix)
	case err != nil:
		t.checkStable(t.s, t.at, file)
	case info.Mode().IsRegular() && info.Mode()&0o111 != 0:
		return file
	case judged && info.IsDir():
		t.notFound(program, c, "is a folder.", "Name the program inside it.")
	case judged:
		t.notFound(program, c, "is not executable.", "Allow it to run:\nchmod +x "+quote(file))
	}
	return ""
}

// absolute returns where path leads from the working directory, or nothing if that is unknown.
func (c setting) absolute(path string) string {
	switch {
	case filepath.IsAbs(path):
		return path
	case c.dir == "":
		return ""
	}
	return filepath.Join(c.dir, path)
}

func (t *trail) notOnPath(program, path string, c setting) {
	other := t.findElsewhere(program)
	fix := fmt.Sprintf("Install %s, or correct the name.", program)
	switch {
	case other != "" && c.search != "":
		fix = "Write its full path:\n" + other
	case other != "":
		fix = t.s.setVariable(c.pathAt, "PATH", strings.TrimSuffix(filepath.Dir(other)+":"+path, ":"))
	}
	problem := fmt.Sprintf("is not on the PATH that it gets (%s).", path)
	if c.search != "" {
		problem = fmt.Sprintf("is not where %s looks for a program, whatever the PATH (%s).", t.s.starter, path)
	}
	if other != "" {
		problem += " It is in " + filepath.Dir(other) + "."
	}
	t.notFound(program, c, problem, fix)
}

// notFound reports a program that cannot be started. problem completes a sentence about it.
func (t *trail) notFound(program string, c setting, problem, fix string) {
	var f *record.Finding
	switch {
	case c.interprets != "":
		f = t.add(finding.InterpreterMissing, t.s.subject, t.at, fmt.Sprintf("%s needs %s, which %s", c.interprets, program, problem), fix)
	case c.optional:
		f = t.add(finding.ProgramMissing, t.s.subject, t.at, fmt.Sprintf("%s calls %s, which %s", cmp.Or(c.script, "The command"), program, problem), fix)
		f.Severity = record.SeverityWarning
	default:
		f = t.add(finding.ProgramMissing, t.s.subject, t.at, program+" "+problem, fix)
	}
	if c.interprets == "" && t.testsFor(c.source, filepath.Base(program)) {
		f.Severity = record.SeverityInfo
		f.Message += " It looks before it calls, and may do without."
	}
}

// findElsewhere looks for a program on the owner's own PATH, and where installers put things.
func (e *exam) findElsewhere(name string) string {
	dirs := []string{e.Path, "/opt/homebrew/bin", "/usr/local/bin", "/home/linuxbrew/.linuxbrew/bin", "/snap/bin"}
	for _, pattern := range []string{".local/bin", "bin", ".npm-global/bin", ".claude/local", ".volta/bin", ".bun/bin", ".cargo/bin", "go/bin", "Library/pnpm", ".local/share/pnpm", ".nvm/versions/node/*/bin"} {
		found := e.files.Glob(filepath.Join(e.Account.HomeDir, pattern))
		slices.Reverse(found) // the newest version first
		dirs = append(dirs, found...)
	}
	return e.files.LookPath(name, strings.Join(append(dirs, unitfile.SystemdPath), ":"))
}

// firstLine follows the #! line of an executable file.
func (t *trail) firstLine(file string, args []string, c setting) {
	f, err := os.Open(t.Root + file)
	if err != nil {
		return
	}
	defer f.Close()
	head, _ := io.ReadAll(io.LimitReader(f, 512))
	line, _, _ := bytes.Cut(head, []byte("\n"))
	interpreter, isScript := strings.CutPrefix(string(line), "#!")
	switch {
	case isScript && strings.Contains(interpreter, "\r"):
		t.add(finding.InterpreterMissing, t.s.subject, t.at,
			file+" has Windows line endings or old Mac ones, so a carriage return is taken for part of its #! line.", convertLineEnds(file))
	case isScript:
		c.interprets, c.optional = file, false
		t.run(slices.Concat(strings.Fields(interpreter), []string{file}, args), c)
	case len(head) == 0 || bytes.IndexByte(head, 0) >= 0: // a binary
	case c.source != "": // a shell runs such a file itself
		t.shellFile(file, args, c)
	case t.steps == 1 && bytes.HasPrefix(head, []byte("\ufeff#!")):
		t.add(finding.InterpreterMissing, t.s.subject, t.at, file+" has a byte order mark before its #! line, so it cannot be started.",
			"Remove the mark:\nperl -pi -e 's/^\\xEF\\xBB\\xBF//' "+quote(file))
	case t.steps == 1:
		t.add(finding.InterpreterMissing, t.s.subject, t.at, fmt.Sprintf("%s does not begin with #!, so %s cannot start it.", file, t.s.starter),
			"Make this its first line, or name another interpreter there:\n#!/bin/sh")
	}
}

// toLineFeeds is a Perl expression that mends the line ends of Windows and of old Macs.
const toLineFeeds = `s/\r\n?/\n/g`

func convertLineEnds(file string) string {
	return "Convert it:\nperl -pi -e '" + toLineFeeds + "' " + quote(file)
}

// carriageReturns reports shell code whose line ends a shell does not know.
func (e *exam) carriageReturns(s *service, at place, file string) {
	message := fmt.Sprintf("%s will not work as written: %v.", file, unitfile.ErrCarriageReturns)
	e.add(finding.Unreadable, s.subject, at, message, convertLineEnds(file))
}
