package openclaw

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/record"
)

// PackageFolder returns the installed package, or why putting a copy of that folder back would not undo an update.
func (i Install) PackageFolder() (record.KeptFolder, error) {
	root := packageRoot(i.Entry)
	_, gitErr := os.Stat(filepath.Join(root, ".git"))
	within := func(names ...string) bool {
		return slices.ContainsFunc(strings.Split(root, "/"), func(name string) bool { return slices.Contains(names, name) })
	}
	var kind, command string
	switch {
	case root == "":
		kind, command = "cannot be found on this machine, as in a container", "pull a newer image, or update it as you installed it"
	case within("Cellar", "Caskroom"):
		kind, command = "belongs to Homebrew", "run `brew upgrade`"
	case gitErr == nil:
		kind, command = "is a git checkout", "note its commit, "+updater
	case within(".pnpm", "pnpm", ".bun"):
		kind, command = "shares its files with other packages of pnpm or Bun", updater
	case filepath.Base(filepath.Dir(root)) != "node_modules":
		kind, command = "was not installed by npm, as in a container's image", "pull a newer image, or update it as you installed it"
	default:
		return record.KeptFolder{Name: record.KeptPackage, Path: root, Links: launchers(root)}, nil
	}
	return record.KeptFolder{}, fmt.Errorf("the gateway's OpenClaw %s, so %s", kind, updateByHand(command))
}

// updater is the advice to run OpenClaw's own.
const updater = "run `openclaw update --no-restart`"

// updateByHand ends a refusal. how is the advice for the update itself.
func updateByHand(how string) string {
	return "clawsup could not undo an update; back up with `openclaw backup create --verify`, " +
		how + ", and then run `clawsup restart --task \"update OpenClaw\"`"
}

// launchers returns npm's link to the package, which an interrupted updater can leave missing.
func launchers(root string) []record.Link {
	path := filepath.Join(root, "..", "..", "..", "bin", "openclaw")
	target, err := os.Readlink(path)
	if err != nil {
		return nil
	}
	return []record.Link{{Path: path, Target: target}}
}

// StateFolders returns the folders whose content a release may migrate: the state folder, and those of its databases that are elsewhere.
// They leave out the agents' workspaces, the programs, and whatever holds one of the paths in others.
// The error says why they would not be all of it.
func (i Install) StateFolders(others ...string) (folders []record.KeptFolder, _ error) {
	l := i.local
	places := []string{l.stateDir, l.env.get("OPENCLAW_AGENT_DIR"), l.env.get("OPENCLAW_OAUTH_DIR")}
	for _, name := range []string{"state", "agents", "credentials"} { // each may be a link to another disk
		places = append(places, filepath.Join(l.stateDir, name))
	}
	workspaces := []string{l.setting("agents", "defaults", "workspace")}
	for _, agent := range l.config.agents() {
		places = append(places, l.expand(agent.at("agentDir").text()))
		workspaces = append(workspaces, l.expand(agent.at("workspace").text()))
	}
	workspaces, others = l.realPaths(workspaces), l.realPaths(append(others, i.Node, i.Entry))
	for n, path := range l.realPaths(places) {
		if covered(folders, path) || holds(path, l.realPaths([]string{"~"})...) {
			continue
		}
		folder := record.KeptFolder{Name: fmt.Sprint(record.KeptState, "-", len(folders)+1), Path: path}
		if n == 0 {
			folder.Name, folder.Except = record.KeptState, unowned(path)
		}
		folder.Except = append(folder.Except, entriesFor(path, workspaces, others)...)
		folders = append(folders, folder)
	}
	// The databases of a session store may share their folder with anything.
	store := l.setting("session", "store")
	if len(folders) == 0 || store != "" && !holds(l.stateDir, l.path(store)) {
		return nil, errors.New("the state is not in a folder of its own, as when session.store is elsewhere, so " + updateByHand(updater))
	}
	return folders, nil
}

// unowned names the entries of the state folder that no release migrates.
func unowned(stateDir string) []string {
	workspaces, _ := fs.Glob(os.DirFS(stateDir), "workspace-*") // the pattern is valid
	return append([]string{"workspace", "logs", "tmp", "media", "browser"}, workspaces...)
}

// entriesFor names the entries of a folder that are one of the workspaces, or hold one of the other paths.
func entriesFor(folder string, workspaces, others []string) (names []string) {
	entries, _ := os.ReadDir(folder) // the backup reports what cannot be read
	for _, entry := range entries {
		if path := filepath.Join(folder, entry.Name()); slices.Contains(workspaces, path) || holds(path, others...) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// realPaths resolves those of the paths that exist.
func (l *localSetup) realPaths(paths []string) (resolved []string) {
	for _, path := range paths {
		if target, err := filepath.EvalSymlinks(l.path(path)); err == nil && path != "" {
			resolved = append(resolved, target)
		}
	}
	return resolved
}

// covered reports whether path is in one of the folders, or around one.
func covered(folders []record.KeptFolder, path string) bool {
	return slices.ContainsFunc(folders, func(f record.KeptFolder) bool { return holds(f.Path, path) || holds(path, f.Path) })
}

// holds reports whether one of the paths is folder, or is inside it.
func holds(folder string, paths ...string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(path+"/", strings.TrimSuffix(folder, "/")+"/") })
}
