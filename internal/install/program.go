package install

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	"github.com/clawsup/clawsup/internal/config"
)

// programPath returns this program's file. It prefers the path that we were
// called by, because a package manager keeps its link when it moves the file.
func programPath() (string, error) {
	program, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("cannot find this program's own file: %w", err)
	}
	called, err := exec.LookPath(os.Args[0])
	if err == nil {
		called, err = filepath.Abs(called)
	}
	if err == nil && resolveLinks(called) == resolveLinks(program) && !isTemporary(called) {
		return called, nil
	}
	return program, nil
}

func resolveLinks(path string) string {
	target, _ := filepath.EvalSymlinks(path)
	return cmp.Or(target, path)
}

func isTemporary(path string) bool {
	return regexp.MustCompile(`^(/private)?(/tmp|/var/tmp|/var/folders|/dev/shm|/run/user)/`).MatchString(path)
}

// checkPermanent refuses a program that will not be there after a reboot.
func checkPermanent(program string, home config.Home) error {
	program = resolveLinks(program)
	switch {
	case regexp.MustCompile(`/go-build\d+/|/[0-9a-f]{2}/[0-9a-f]{64}-d/`).MatchString(program):
		return errors.New("`go run` keeps its program only for a while; run `go install ./cmd/clawsup`, and use that")
	case isTemporary(program) && !isTemporary(home.Dir): // with a temporary home too, it is only being tried out
		return fmt.Errorf("%s is in a temporary folder, which a reboot may empty; "+
			"copy it to a place such as ~/.local/bin, and run it from there", program)
	}
	return nil
}
