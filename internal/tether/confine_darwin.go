package tether

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

const sandboxExec = "/usr/bin/sandbox-exec"

// confine returns argv so that it can write only in dirs, as long as macOS has sandbox-exec.
func confine(dirs, argv []string) ([]string, error) {
	if _, err := os.Stat(sandboxExec); os.IsNotExist(err) {
		return argv, nil
	}
	profile := `(version 1)(allow default)(deny file-write*)(allow file-write* (subpath "/dev"))`
	var parameters []string // so that no path is read as part of the profile
	for n, dir := range dirs {
		resolved, err := filepath.EvalSymlinks(dir) // the profile is matched against real paths
		if err != nil {
			return nil, err
		}
		profile += fmt.Sprintf(`(allow file-write* (subpath (param "DIR%d")))`, n)
		parameters = append(parameters, "-D", fmt.Sprintf("DIR%d=%s", n, resolved))
	}
	return slices.Concat([]string{sandboxExec, "-p", profile}, parameters, argv), nil
}
