package openclaw

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/clawsup/clawsup/internal/configs"
)

const (
	includeKey      = "$include"
	maxIncludeDepth = 10
	// maxIncludes bounds the work on files that include each other many times over.
	maxIncludes = 1000
)

// mergedConfig is a config with each $include replaced by its files. What cannot be read is left out.
type mergedConfig struct {
	tree
	// main is the main file alone.
	main     tree
	includes []include
	// err is the first thing that could not be read.
	err error

	source configs.Set
}

// include is an included file, and the keys under which it stands. They end at the first list on the way.
type include struct {
	path   string
	keys   []string
	inList bool
}

func (i include) under(key string) include {
	if !i.inList {
		i.keys = append(slices.Clip(i.keys), key)
	}
	return i
}

// mergeConfig takes each file from the set, and from the disk if the set does not list it.
func mergeConfig(set configs.Set) mergedConfig {
	m := mergedConfig{source: set}
	if m.main, m.err = parseTree(set.Main.Data); m.err == nil {
		m.tree = m.resolve(m.main, include{path: set.Main.Path}, 0)
	}
	return m
}

// resolve merges what t includes. in says which file t is from, and at which key.
func (m *mergedConfig) resolve(t tree, in include, depth int) tree {
	if items, ok := t.value.([]any); ok {
		in.inList = true
		resolved := make([]any, len(items))
		for n, item := range t.list() {
			resolved[n] = m.resolve(item, in, depth).value
		}
		return tree{resolved}
	}
	if t.object() == nil {
		return t
	}
	var included tree
	for _, name := range append(t.at(includeKey).list(), t.at(includeKey)) {
		if name.text() != "" {
			included = merge(included, m.include(include{absolute(name.text(), filepath.Dir(in.path)), in.keys, in.inList}, depth+1))
		}
	}
	own := map[string]any{}
	for _, key := range t.keys() {
		if key != includeKey {
			own[key] = m.resolve(t.at(key), in.under(key), depth).value
		}
	}
	if len(own) == 0 && included.value != nil {
		return included
	}
	return merge(included, tree{own})
}

// include returns an empty object for a file that cannot be included.
func (m *mergedConfig) include(file include, depth int) tree {
	var t tree
	err := fmt.Errorf("includes nest more than %d deep, or number more than %d", maxIncludeDepth, maxIncludes)
	if depth <= maxIncludeDepth && len(m.includes) < maxIncludes {
		m.includes = append(m.includes, file)
		var data []byte
		if data, err = readFrom(m.source, file.path); err == nil {
			t, err = parseTree(data)
		}
	}
	if err != nil {
		m.err = cmp.Or(m.err, fmt.Errorf("cannot include %s: %w", file.path, err))
		return tree{map[string]any{}}
	}
	return m.resolve(t, file, depth)
}

// readFrom returns a file as the set has it, or as the disk has if the set does not list it.
func readFrom(set configs.Set, path string) ([]byte, error) {
	switch file, listed := set.File(path); {
	case !listed:
		return readFile(path)
	case file.Missing:
		return nil, fs.ErrNotExist
	default:
		return file.Data, nil
	}
}

// merge lays over on base as OpenClaw does: objects by key, lists end to end.
func merge(base, over tree) tree {
	first, isList := base.value.([]any)
	if second, ok := over.value.([]any); ok && isList {
		return tree{slices.Concat(first, second)}
	}
	if base.object() == nil || over.object() == nil {
		return over
	}
	merged := maps.Clone(base.object())
	for key := range over.object() {
		merged[key] = merge(base.at(key), over.at(key)).value
	}
	return tree{merged}
}

func absolute(path, dir string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
