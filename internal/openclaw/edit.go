package openclaw

import (
	"encoding/json"
	"slices"
	"strings"
)

// configText is a config that parses. Its methods change one key, and leave all other text as the owner wrote it.
type configText string

// node is where a value is in a configText.
type node struct {
	// key is set for a member of an object. from is where that key begins, or else the value.
	key              string
	from, start, end int
	// comma is the offset of the comma after it, or 0.
	comma    int
	children []*node
}

// path returns the root and then the nodes of the keys, for as far as the text has them.
func (t configText) path(keys []string) []*node {
	path := []*node{t.root()}
	for _, key := range keys {
		members := slices.Clone(path[len(path)-1].children)
		slices.Reverse(members) // of two with one key, the last counts
		n := slices.IndexFunc(members, func(member *node) bool { return member.key == key })
		if n < 0 {
			break
		}
		path = append(path, members[n])
	}
	return path
}

func (t configText) root() *node {
	open := []*node{{}}
	var key *node // one that waits for its value
	for _, at := range configToken().FindAllStringIndex(string(t), -1) {
		token, parent := string(t[at[0]:at[1]]), open[len(open)-1]
		last := len(parent.children) - 1
		switch {
		case token[0] == '/', strings.Trim(token, "\ufeff\u00a0") == "":
		case token == "}", token == "]":
			parent.end, open = at[1], open[:len(open)-1]
		case token == ",":
			parent.children[last].comma = at[0]
		case token == ":":
			key, parent.children = parent.children[last], parent.children[:last]
		default:
			n := &node{from: at[0], start: at[0], end: at[1]}
			if key != nil {
				n.key, n.from, key = strings.Trim(string(t[key.start:key.end]), "\"'\u00a0"), key.start, nil
			}
			parent.children = append(parent.children, n)
			if token == "{" || token == "[" {
				open = append(open, n)
			}
		}
	}
	return open[0].children[0]
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}

// with sets a key to a value that is given as JSON, and makes the objects on the way.
func (t configText) with(value string, keys ...string) configText {
	path := t.path(keys)
	found, missing := path[len(path)-1], keys[len(path)-1:]
	if len(missing) == 0 {
		return t[:found.start] + configText(value) + t[found.end:]
	}
	for _, key := range slices.Backward(missing[1:]) {
		value = "{" + quote(key) + ": " + value + "}"
	}
	return t.withLast(found, quote(missing[0])+": "+value)
}

// withItem adds a string to the end of a list, which it makes if need be.
func (t configText) withItem(item string, keys ...string) configText {
	if path := t.path(keys); len(path) > len(keys) {
		return t.withLast(path[len(keys)], quote(item))
	}
	return t.with("["+quote(item)+"]", keys...)
}

// withLast adds a member or an item to parent. It gets a line of its own if the last one has that.
func (t configText) withLast(parent *node, text string) configText {
	if len(parent.children) == 0 {
		return t[:parent.start+1] + configText(text) + t[parent.start+1:]
	}
	last := parent.children[len(parent.children)-1]
	return t[:last.end] + "," + t[t.marginOf(last):last.from].orSpace() + configText(text) + t[last.end:]
}

// marginOf returns where the white space before a node begins, with at most one line break.
func (t configText) marginOf(n *node) int {
	before := strings.TrimRight(string(t[:n.from]), " \t")
	return len(strings.TrimSuffix(strings.TrimSuffix(before, "\n"), "\r"))
}

func (t configText) orSpace() configText {
	if t == "" {
		return " "
	}
	return t
}

// without removes a key, and the objects that this leaves empty.
func (t configText) without(keys ...string) configText {
	if path := t.path(keys); len(path) > len(keys) {
		return t.withoutLastOf(path)
	}
	return t
}

// withoutItem removes a string from a list, and the list and the objects that this leaves empty.
func (t configText) withoutItem(item string, keys ...string) configText {
	path := t.path(keys)
	if len(path) <= len(keys) {
		return t
	}
	for _, child := range path[len(keys)].children {
		if value, _ := parseTree([]byte(t[child.start:child.end])); value.names(item) { // what does not parse is not the item
			return t.withoutLastOf(append(path, child))
		}
	}
	return t
}

// withoutLastOf removes the last node of a path from the root, with one comma.
func (t configText) withoutLastOf(path []*node) configText {
	n, parent := path[len(path)-1], path[len(path)-2]
	hasComment := len(outlineOf(string(t[parent.start:parent.end])).comments) > 0
	if len(parent.children) == 1 && len(path) > 2 && !hasComment {
		return t.withoutLastOf(path[:len(path)-1])
	}
	place, margin := slices.Index(parent.children, n), t.marginOf(n)
	if place > 0 {
		comma := parent.children[place-1].comma
		if margin > comma+1 { // a comment there may need its line break
			margin = n.from
		}
		return t[:comma] + t[comma+1:margin] + t[n.end:]
	}
	if n.comma == 0 {
		return t[:n.from] + t[n.end:]
	}
	return t[:n.from] + t[n.end:n.comma] + t[n.comma+1:]
}
