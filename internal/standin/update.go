package standin

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/prose"
)

// packageVariable is how the launcher of an installed stand-in names its package.
const packageVariable = "STANDIN_PACKAGE"

// releases are those that the stand-in's updater can install, oldest first.
var releases = []string{"2026.9.5", defaultVersion, "2026.9.7"}

// Install lays out a release under prefix as `npm install -g` does, and returns its `openclaw`. program is clawsup.
func Install(prefix, program, version string) (launcher string, _ error) {
	root, launcher := filepath.Join(prefix, "lib", "node_modules", "openclaw"), filepath.Join(prefix, "bin", "openclaw")
	script := fmt.Sprintf("#!/bin/sh\n%s=%s exec %s standin \"$@\"\n", packageVariable, prose.ShellQuote(root), prose.ShellQuote(program))
	return launcher, errors.Join(
		os.MkdirAll(root, 0o755), os.MkdirAll(filepath.Dir(launcher), 0o755), os.RemoveAll(launcher),
		os.WriteFile(filepath.Join(root, "package.json"), fmt.Appendf(nil, `{"name": "openclaw", "version": %q}`, version), 0o644),
		os.WriteFile(filepath.Join(root, "openclaw.mjs"), []byte(script), 0o755),
		os.Symlink("../lib/node_modules/openclaw/openclaw.mjs", launcher),
	)
}

// installedVersion is empty unless the stand-in was started by the launcher of Install.
func installedVersion() string {
	var manifest struct{ Version string }
	if root := os.Getenv(packageVariable); root != "" {
		data, _ := os.ReadFile(filepath.Join(root, "package.json"))
		_ = json.Unmarshal(data, &manifest) // empty while it is being replaced
	}
	return manifest.Version
}

// stateFailure says why the gateway cannot start on its state. No release reads what a later one has migrated.
func (p *process) stateFailure(faults Faults) string {
	var schema string
	exitOnError(p.dir.load(schemaFile, &schema))
	switch {
	case faults.CannotStart:
		return "the state database cannot be migrated"
	case schema > faults.version():
		return "the state database uses a newer schema, of " + schema
	}
	return ""
}

// update is `openclaw update --json`. It never restarts the gateway.
func update(dir Dir, configPath string, args []string) int {
	flags := flag.NewFlagSet("update", flag.ContinueOnError)
	tag, dryRun := flags.String("tag", "latest", ""), flags.Bool("dry-run", false, "")
	for _, name := range []string{"json", "yes", "no-restart"} {
		flags.Bool(name, false, "")
	}
	if flags.Parse(args) != nil {
		return 1
	}
	root, from, to := os.Getenv(packageVariable), installedVersion(), strings.Replace(*tag, "latest", defaultVersion, 1)
	report, err := object{"root": root, "mode": "npm"}, error(nil)
	switch {
	case !slices.Contains(releases, to):
		err = fmt.Errorf("could not inspect exact package target openclaw@%s: npm error 404", to)
	case *dryRun:
		report["dryRun"], report["currentVersion"], report["targetVersion"], report["downgradeRisk"] = true, from, to, to < from
	case os.Getenv("OPENCLAW_SERVICE_MARKER") != "" || os.Getenv("OPENCLAW_SUPERVISOR_MODE") != "":
		err = errors.New("package updates cannot run from inside the gateway service process")
	default:
		err = replacePackage(dir, configPath, root, to)
		report["status"], report["before"], report["after"] = "ok", object{"version": from}, object{"version": to}
	}
	if err != nil {
		report["status"], report["failedStep"] = "error", object{"stderrTail": "Update refused: " + err.Error()}
	}
	if cmp.Or(json.NewEncoder(os.Stdout).Encode(report), err) != nil {
		return 1
	}
	return 0
}

// replacePackage deletes the old package, migrates the state and the config for good, and installs the new one.
func replacePackage(dir Dir, configPath, root, version string) error {
	c := readConfig(configPath)
	c.parsed["meta"] = object{"lastTouchedVersion": version}
	text, err := json.MarshalIndent(c.parsed, "", "  ")
	if err = errors.Join(err, os.RemoveAll(root), dir.save(schemaFile, version), os.WriteFile(configPath, text, 0o600)); err != nil {
		return err
	}
	for dir.faults(nil).SlowUpdate {
		time.Sleep(pollInterval)
	}
	if dir.faults(nil).UpdateFails {
		return errors.New("npm error ENOSPC")
	}
	program, err := os.Executable()
	if err == nil {
		_, err = Install(filepath.Join(root, "..", "..", ".."), program, version)
	}
	return err
}
