package isolate

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// systemPath is where clawsup and its tests look for programs besides the developer's PATH.
const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Path returns a PATH on which the machine's service managers, crontab and OpenClaw cannot be reached.
// It is for a test that gives a process a PATH of its own, made of system folders and the test's own.
func Path(path string) string {
	dir := os.Getenv(dirEnv)
	folders := []string{stubDir(dir)}
	for _, folder := range filepath.SplitList(path) {
		if _, err := os.Stat(mirrorDir(dir, folder)); err == nil {
			folder = mirrorDir(dir, folder)
		}
		folders = append(folders, folder)
	}
	return strings.Join(slices.Compact(folders), ":")
}

func stubDir(dir string) string { return filepath.Join(dir, "bin") }

// mirrorDir is where the programs of a folder are linked, all but OpenClaw.
func mirrorDir(dir, folder string) string {
	return filepath.Join(dir, "mirror-"+url.QueryEscape(folder))
}

// writeStubs shadows each manager that the machine has with a program that fails. Leaving
// them off PATH would not do, since clawsup also looks for them in the system's folders.
func writeStubs(dir string, folders []string) error {
	if err := os.Mkdir(stubDir(dir), 0o700); err != nil {
		return err
	}
	for _, name := range []string{"systemctl", "systemd-run", "journalctl", "loginctl", "launchctl", "crontab"} {
		if !slices.ContainsFunc(folders, func(folder string) bool { return hasProgram(folder, name) }) {
			continue
		}
		script := "#!/bin/sh\necho tests may not use the real " + name + " >&2\nexit 1\n"
		if err := os.WriteFile(filepath.Join(stubDir(dir), name), []byte(script), 0o700); err != nil {
			return err
		}
	}
	return nil
}

// hideOpenClaw mirrors each folder that holds OpenClaw, so that it is absent on every machine alike.
func hideOpenClaw(dir string, folders []string) error {
	for _, folder := range folders {
		if !hasProgram(folder, "openclaw") {
			continue
		}
		if err := linkAllBut("openclaw", folder, mirrorDir(dir, folder)); err != nil {
			return err
		}
	}
	return nil
}

func linkAllBut(name, from, to string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	if err := os.Mkdir(to, 0o700); err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name() == name {
			continue
		}
		if err := os.Symlink(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func hasProgram(folder, program string) bool {
	_, err := exec.LookPath(filepath.Join(folder, program))
	return err == nil
}
