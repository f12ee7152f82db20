package jobs

import (
	"slices"
	"strings"
	"testing"
)

func TestEnvironmentIsFilledIn(t *testing.T) {
	env := environment([]string{"PATH=/venv:/bin", "LANG=C"}, "/opt/node:/bin", map[string]string{"LANG": "de"})
	for _, want := range []string{"PATH=/venv:/bin:/opt/node", "LANG=de"} {
		if !slices.Contains(env, want) {
			t.Errorf("no %s in %q", want, env)
		}
	}
	for _, name := range []string{"HOME=", "USER=", "PATH="} {
		if !slices.ContainsFunc(environment(nil, "", nil), func(pair string) bool { return strings.HasPrefix(pair, name) && pair != name }) {
			t.Errorf("%s is not filled in", name)
		}
	}
}
