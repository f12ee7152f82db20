package openclaw

import (
	"errors"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/clawsup/clawsup/internal/pattern"
)

var configToken = pattern.New(`(?s)//[^\r\n]*|/\*.*?\*/|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[{}\[\],:]|[^\s{}\[\],:"'/]+`)

// comment is a comment in a config's text, and the key that it belongs to.
type comment struct {
	text string
	// key is empty for a comment after the last key, and rootKey for one before the first bracket.
	key string
	// trailing means that it ends the key's line. Otherwise it stands before the key.
	trailing bool
}

const rootKey = "/"

// outline is where the keys and comments of a config's text are. A key is named by its whole path.
type outline struct {
	offsets  map[string]int
	comments []comment
}

func outlineOf(text string) outline {
	o := outline{offsets: map[string]int{rootKey: 0}}
	var path []string // a key for each open object, and a count of commas for each open list
	var lastKey, previous string
	var previousAt, unplaced int
	place := func(key string) {
		for ; unplaced < len(o.comments); unplaced++ {
			if !o.comments[unplaced].trailing {
				o.comments[unplaced].key = key
			}
		}
	}
	for _, at := range configToken().FindAllStringIndex(text, -1) {
		token, last := text[at[0]:at[1]], len(path)-1
		switch {
		case token[0] == '/':
			c := comment{text: token}
			if lastKey != "" && token[1] == '/' && !strings.Contains(text[o.offsets[lastKey]:at[0]], "\n") {
				c.key, c.trailing = lastKey, true
			}
			o.comments = append(o.comments, c)
			continue
		case token == "{", token == "[":
			if last < 0 {
				place(rootKey)
			}
			path = append(path, token+"0")
		case last < 0:
		case token == "}", token == "]":
			path = path[:last]
		case token == "," && path[last][0] == '[':
			commas, _ := strconv.Atoi(path[last][1:]) // it was written above
			path[last] = "[" + strconv.Itoa(commas+1)
		case token == ":":
			path[last] = "{" + strings.Trim(previous, `"'`)
			lastKey = strings.Join(path, "/")
			o.offsets[lastKey] = previousAt
			place(lastKey)
		}
		previous, previousAt = token, at[0]
	}
	return o
}

// withComments puts each comment beside its key in text, which has a key to a line. One whose key has gone goes at the end.
func withComments(text string, comments []comment) string {
	offsets := outlineOf(text).offsets
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	above, after := make([]string, len(lines)+1), make([]string, len(lines))
	for _, c := range comments {
		offset, kept := offsets[c.key]
		n := strings.Count(text[:offset], "\n")
		switch {
		case !kept:
			above[len(lines)] += c.text + "\n"
		case c.trailing:
			after[n] += " " + c.text
		default:
			indent := strings.TrimSuffix(lines[n], strings.TrimLeft(lines[n], " \t"))
			above[n] += indent + c.text + "\n"
		}
	}
	var out strings.Builder
	for n, line := range lines {
		out.WriteString(above[n] + line + after[n] + "\n")
	}
	return out.String() + above[len(lines)]
}

// restoreComments gives the config at path the comments of its earlier text, if OpenClaw has saved it without them.
// It changes no setting: the file is replaced only by one that reads the same.
func restoreComments(path string, earlier []byte) error {
	comments := outlineOf(string(earlier)).comments
	if len(comments) == 0 {
		return nil
	}
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	saved, err := readFile(path)
	if err != nil {
		return err
	}
	kept := outlineOf(string(saved)).comments
	comments = slices.DeleteFunc(comments, func(c comment) bool {
		return slices.ContainsFunc(kept, func(k comment) bool { return k.text == c.text })
	})
	if len(comments) == 0 {
		return nil
	}
	restored := []byte(withComments(string(saved), comments))
	want, err := parseTree(saved)
	if got, _ := parseTree(restored); err != nil || !reflect.DeepEqual(got, want) {
		return errors.New("they do not fit the file as OpenClaw saved it")
	}
	return renameio.WriteFile(path, restored, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}
