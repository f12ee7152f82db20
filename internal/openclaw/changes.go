package openclaw

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/record"
)

// ChangedKeys returns the sorted dotted keys whose values differ between two configs, whichever file they are in. A list counts
// as one value, and a variable of a .env file as the key env.NAME. It returns none if it cannot parse either main file.
func ChangedKeys(before, after configs.Set) (keys []string) {
	old, now := mergeConfig(before), mergeConfig(after)
	if old.object() == nil || now.object() == nil {
		return nil
	}
	keys = appendChanges(keys, nil, old.tree, now.tree)
	for _, pair := range changedFiles(before, after) {
		if pair.dotenv() {
			keys = append(keys, pair.variableKeys()...)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Changes lists the files in which two configs differ, with the keys that differ in each.
func Changes(before, after configs.Set) (changes []record.ConfigChange) {
	includes := slices.Concat(mergeConfig(after).includes, mergeConfig(before).includes)
	for _, pair := range changedFiles(before, after) {
		change, in := record.ConfigChange{File: pair.now.Path}, include{}
		if n := slices.IndexFunc(includes, func(i include) bool { return i.path == change.File }); n >= 0 {
			in = includes[n]
		}
		old, oldErr := parseTree(pair.old.Data)
		now, nowErr := parseTree(pair.now.Data)
		switch {
		case pair.dotenv():
			change.Keys, _ = pair.changedVariables()
		case in.inList:
			change.Keys = []string{strings.Join(in.keys, ".")}
		case (oldErr == nil || pair.old.Missing) && (nowErr == nil || pair.now.Missing):
			change.Keys = appendChanges(nil, in.keys, old, now)
		}
		changes = append(changes, change)
	}
	return changes
}

// filePair is one file in two configs. One that is not part of a config is missing from it.
type filePair struct{ old, now configs.File }

func changedFiles(before, after configs.Set) (pairs []filePair) {
	for _, file := range slices.Concat(after.Files(), before.Files()) {
		old, _ := before.File(file.Path)
		now, _ := after.File(file.Path)
		listed := slices.ContainsFunc(pairs, func(p filePair) bool { return p.now.Path == file.Path })
		if file.Path != "" && !old.Same(now) && !listed {
			pairs = append(pairs, filePair{old, now})
		}
	}
	return pairs
}

func (p filePair) dotenv() bool { return p.old.Dotenv || p.now.Dotenv }

// variableKeys has the key env.NAME for each changed variable, and just env for a file that cannot be parsed.
func (p filePair) variableKeys() (keys []string) {
	names, known := p.changedVariables()
	if !known {
		return []string{"env"}
	}
	for _, name := range names {
		keys = append(keys, "env."+name)
	}
	return keys
}

var variableName = pattern.New(`^[A-Za-z_]\w*$`)

// changedVariables leaves out what may be part of a value that has slipped onto a line of its own, such as "c2VjcmV0==".
// For that reason it names none of a file that cannot be parsed as a whole.
func (p filePair) changedVariables() (names []string, known bool) {
	old, oldIsSound := parseDotenv(p.old.Data)
	now, nowIsSound := parseDotenv(p.now.Data)
	if !oldIsSound || !nowIsSound {
		return nil, false
	}
	names = slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(now))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		return strings.Trim(old[name], "=") == strings.Trim(now[name], "=") || !variableName().MatchString(name)
	}), true
}

func appendChanges(changed []string, path []string, old, now tree) []string {
	if reflect.DeepEqual(old, now) {
		return changed
	}
	keys := slices.Concat(old.keys(), now.keys())
	if len(keys) == 0 && len(path) > 0 {
		return append(changed, strings.Join(path, "."))
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		changed = appendChanges(changed, append(slices.Clip(path), key), old.at(key), now.at(key))
	}
	return changed
}
