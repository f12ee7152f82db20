package jobs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
)

const systemPath = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"

// environment fills in what cron and launchd leave out of inherited. The
// folders of installedPath follow those already there, so a caller's own choice
// of programs stands. The job's own variables override everything.
func environment(inherited []string, installedPath string, own map[string]string) []string {
	vars := map[string]string{}
	for _, pair := range inherited {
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
	for _, dir := range filepath.SplitList(installedPath) {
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

// lookPath finds a program as a shell would, in dir and with env. A nil env is this process's own.
func lookPath(name, dir string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		return exec.LookPath(within(dir, name))
	}
	path := os.Getenv("PATH")
	for _, pair := range env {
		if value, ok := strings.CutPrefix(pair, "PATH="); ok {
			path = value
		}
	}
	var refused error
	for _, folder := range filepath.SplitList(path) {
		program, err := exec.LookPath(within(dir, folder) + "/" + name)
		if err == nil {
			return program, nil
		}
		if _, statErr := os.Stat(within(dir, folder) + "/" + name); statErr == nil && errors.Is(err, fs.ErrPermission) {
			refused = cmp.Or(refused, err)
		}
	}
	return "", cmp.Or(refused, fmt.Errorf("cannot find the program %q: %w (%s)", name, exec.ErrNotFound, path))
}
