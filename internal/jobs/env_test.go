package jobs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/config"
)

func TestEnvironmentIsFilledIn(t *testing.T) {
	home := config.Home{Dir: t.TempDir()}
	check(t, os.MkdirAll(filepath.Dir(home.PathFile()), 0o700))
	check(t, os.WriteFile(home.PathFile(), []byte("/opt/node:/bin\n"), 0o600))
	t.Setenv("PATH", "/venv:/bin")
	t.Setenv("LANG", "C")
	env := Environment(home, map[string]string{"LANG": "de"})
	for _, want := range []string{"PATH=/venv:/bin:/opt/node", "LANG=de"} {
		if !slices.Contains(env, want) {
			t.Errorf("no %s in %q", want, env)
		}
	}
	for _, name := range []string{"HOME", "USER", "PATH"} {
		t.Setenv(name, "")
	}
	env = Environment(config.Home{Dir: t.TempDir()}, nil)
	for _, name := range []string{"HOME=", "USER=", "PATH="} {
		if !slices.ContainsFunc(env, func(pair string) bool { return strings.HasPrefix(pair, name) && pair != name }) {
			t.Errorf("%s is not filled in", name)
		}
	}
}
