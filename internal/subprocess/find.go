package subprocess

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// LookPath returns the path of a program as a shell would find it, in dir and with env. A nil env is this process's own.
func LookPath(name, dir string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		return exec.LookPath(resolveIn(dir, name))
	}
	path := os.Getenv("PATH")
	for _, pair := range env {
		if value, ok := strings.CutPrefix(pair, "PATH="); ok {
			path = value
		}
	}
	var denied error
	for _, folder := range filepath.SplitList(path) {
		candidate := resolveIn(dir, cmp.Or(folder, ".")) + "/" + name
		program, err := exec.LookPath(candidate)
		if err == nil {
			return program, nil
		}
		if _, statErr := os.Stat(candidate); statErr == nil && errors.Is(err, fs.ErrPermission) {
			denied = cmp.Or(denied, err)
		}
	}
	return "", cmp.Or(denied, fmt.Errorf("cannot find the program %q: %w (%s)", name, exec.ErrNotFound, path))
}

// resolveIn resolves a relative path against dir. An empty dir is this process's own.
func resolveIn(dir, path string) string {
	if filepath.IsAbs(path) || dir == "" {
		return path
	}
	return filepath.Join(dir, path)
}
