package jobs

import (
	"cmp"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/config"
)

const systemPath = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"

// Environment returns the environment of a job, or of another command of the owner's. It fills in what cron and
// launchd leave out. The folders of the PATH that `clawsup install` saved follow those already there, so a caller's
// own choice of programs stands. The variables in own override everything.
func Environment(home config.Home, own map[string]string) []string {
	vars := map[string]string{}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		vars[name] = value
	}
	if vars["HOME"] == "" || vars["USER"] == "" {
		if u, err := user.Current(); err == nil {
			vars["HOME"], vars["USER"] = cmp.Or(vars["HOME"], u.HomeDir), cmp.Or(vars["USER"], u.Username)
		}
	}
	vars["LOGNAME"] = cmp.Or(vars["LOGNAME"], vars["USER"])
	dirs := filepath.SplitList(vars["PATH"])
	installed, _ := os.ReadFile(home.PathFile()) // missing until `clawsup install`
	for _, dir := range filepath.SplitList(strings.TrimSpace(string(installed))) {
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	vars["PATH"] = cmp.Or(strings.Join(dirs, ":"), systemPath)
	maps.Copy(vars, own)
	env := make([]string, 0, len(vars))
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		env = append(env, name+"="+vars[name])
	}
	return env
}
