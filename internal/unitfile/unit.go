package unitfile

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"
)

const whitespace = " \t\n\r"

// Setting is one assignment in a unit, as written.
type Setting struct {
	Section, Key, Value string
	File                string
	Line                int
}

func (s Setting) errorf(format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s: %w", s.File, s.Line, s.Key, fmt.Errorf(format, args...))
}

// Unit is a systemd unit with its drop-ins applied.
type Unit struct {
	Name, Path string
	// Settings holds every assignment, in the order that systemd applies them.
	Settings   []Setting
	manager    Manager
	specifiers map[byte]string
	empty      bool // the file has no bytes, which is how a unit is masked
}

// ReadUnit reads the unit called name from its FragmentPath and DropInPaths.
// It fails where systemd would refuse the syntax.
func (m Manager) ReadUnit(name, path string, dropIns []string) (*Unit, error) {
	u := &Unit{Name: name, Path: path, manager: m, specifiers: m.specifiers(name, path)}
	for _, file := range append([]string{path}, dropIns...) {
		data, err := m.ReadFile(file)
		if err != nil {
			return nil, err
		}
		settings, err := parseUnit(file, string(data))
		if err != nil {
			return nil, err
		}
		u.Settings = append(u.Settings, settings...)
		u.empty = u.empty || file == path && len(data) == 0
	}
	return u, nil
}

// DropIns finds the drop-ins of the unit called name in dirs, which come in
// falling order of priority. It is for when systemd cannot be asked.
func (m Manager) DropIns(name string, dirs []string) []string {
	ext := filepath.Ext(name)
	prefix, _, isInstance := strings.Cut(strings.TrimSuffix(name, ext), "@")
	names := []string{name}
	if isInstance {
		names = append(names, prefix+"@"+ext)
	}
	for i := len(prefix) - 2; i > 0; i-- {
		if prefix[i] == '-' {
			names = append(names, prefix[:i+1]+ext)
		}
	}
	byBase := map[string]string{}
	for _, group := range [][]string{names, {strings.TrimPrefix(ext, ".")}} {
		for _, dir := range dirs {
			for _, n := range group {
				for _, file := range m.Glob(filepath.Join(dir, n+".d", "[^.]*.conf")) {
					byBase[filepath.Base(file)] = cmp.Or(byBase[filepath.Base(file)], file)
				}
			}
		}
	}
	var files []string
	for _, base := range slices.Sorted(maps.Keys(byBase)) {
		files = append(files, byBase[base])
	}
	return files
}

func parseUnit(file, text string) ([]Setting, error) {
	var settings []Setting
	var section string
	for _, l := range logicalLines(text) {
		line := strings.Trim(l.text, whitespace)
		key, value, isAssignment := strings.Cut(line, "=")
		switch {
		case !utf8.ValidString(line):
			return nil, fmt.Errorf("%s:%d: systemd refuses text that is not UTF-8", file, l.number)
		case strings.HasPrefix(line, "["):
			if !strings.HasSuffix(line, "]") {
				return nil, fmt.Errorf("%s:%d: systemd refuses a section header that does not end in ]", file, l.number)
			}
			section = line[1 : len(line)-1]
		case isAssignment && section != "":
			settings = append(settings, Setting{section, strings.Trim(key, whitespace), strings.Trim(value, whitespace), file, l.number})
		}
	}
	return settings, nil
}

type logicalLine struct {
	text   string
	number int
}

// logicalLines drops comments and joins continued lines.
func logicalLines(text string) []logicalLine {
	text = strings.NewReplacer("\r\n", "\n", "\n\r", "\n", "\r", "\n", "\x00", "\n").Replace(strings.TrimPrefix(text, "\ufeff"))
	var lines []logicalLine
	var joined strings.Builder
	start := 0
	for i, line := range strings.Split(text+"\n", "\n") {
		if t := strings.TrimLeft(line, whitespace); t != "" && (t[0] == '#' || t[0] == ';') {
			continue
		}
		start = cmp.Or(start, i+1)
		if backslashes := len(line) - len(strings.TrimRight(line, `\`)); backslashes%2 == 1 {
			joined.WriteString(line[:len(line)-1] + " ")
			continue
		}
		lines = append(lines, logicalLine{joined.String() + line, start})
		joined.Reset()
		start = 0
	}
	return lines
}

// List returns the assignments of a key that are in force: those after the
// last empty one.
func (u *Unit) List(section, key string) []Setting {
	var list []Setting
	for _, s := range u.Settings {
		switch {
		case s.Section != section || s.Key != key:
		case s.Value == "":
			list = nil
		default:
			list = append(list, s)
		}
	}
	return list
}

// Last returns the assignment in force for a key that takes one value. Its
// Value is empty when there is none.
func (u *Unit) Last(section, key string) Setting {
	if list := u.List(section, key); len(list) > 0 {
		return list[len(list)-1]
	}
	return Setting{Section: section, Key: key, File: u.Path}
}
