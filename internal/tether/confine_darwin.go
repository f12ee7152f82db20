package tether

import (
	"os"
	"path/filepath"
	"slices"
)

const (
	sandboxExec = "/usr/bin/sandbox-exec"
	// The folder is a parameter, so that no path is read as part of the profile.
	sandboxProfile = `(version 1)(allow default)(deny file-write*)(allow file-write* (subpath (param "DIR")) (subpath "/dev"))`
)

// confine returns argv so that it can write only in dir, as long as macOS has sandbox-exec.
func confine(dir string, argv []string) ([]string, error) {
	if _, err := os.Stat(sandboxExec); os.IsNotExist(err) {
		return argv, nil
	}
	dir, err := filepath.EvalSymlinks(dir) // the profile is matched against real paths
	return slices.Concat([]string{sandboxExec, "-D", "DIR=" + dir, "-p", sandboxProfile}, argv), err
}
