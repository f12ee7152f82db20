// Package isolate keeps tests away from the developer's own home, gateway and
// services. The TestMain of every package calls Run.
package isolate

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// dirEnv names the folder that Run has made.
const dirEnv = "CLAWSUP_TEST_ISOLATED"

// inherited matches the only variables that a test gets from the developer: the toolchain's, the locale's and the tests' own.
const inherited = `^(CI|PATH|TMPDIR|USER|LOGNAME|LANG|TZ|CC|(?i:https_proxy|no_proxy)|SSL_CERT_\w+|GO[A-Z0-9]+|CGO_\w+|RAPID_\w+|` +
	`CLAWSUP_(RIG|TEST_\w+|E2E_\w+))=`

// Run calls tests, which is usually m.Run, with an empty home, few variables and the PATH that Path gives.
// It exits if it cannot set that up.
func Run(tests func() int) {
	dir, err := os.MkdirTemp("", "clawsup-test")
	if err == nil {
		err = setUp(dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot isolate the tests:", err)
		os.RemoveAll(dir)
		os.Exit(1)
	}
	defer os.RemoveAll(dir)
	tests()
}

func setUp(dir string) error {
	vars, err := toolchainFolders()
	if err != nil {
		return err
	}
	vars["HOME"], vars[dirEnv] = filepath.Join(dir, "home"), dir
	kept := regexp.MustCompile(inherited)
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); !kept.MatchString(pair) {
			err = errors.Join(err, os.Unsetenv(name))
		}
	}
	for name, value := range vars {
		err = errors.Join(err, os.Setenv(name, value))
	}
	path := os.Getenv("PATH")
	folders := slices.Compact(slices.Sorted(strings.SplitSeq(path+":"+systemPath, ":")))
	err = errors.Join(err, os.Mkdir(vars["HOME"], 0o700), writeStubs(dir, folders), hideOpenClaw(dir, folders))
	return errors.Join(err, os.Setenv("PATH", Path(path)))
}

// toolchainFolders returns the settings of Go that follow from HOME, so that a test which builds keeps the caches.
func toolchainFolders() (map[string]string, error) {
	folders := map[string]string{}
	out, err := exec.Command("go", "env", "-json", "GOENV", "GOPATH", "GOCACHE", "GOMODCACHE").Output()
	if errors.Is(err, exec.ErrNotFound) {
		return folders, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot run `go env`: %w", err)
	}
	err = json.Unmarshal(out, &folders)
	return folders, err
}
