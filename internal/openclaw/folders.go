package openclaw

import (
	"fmt"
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
		kind, command = "is a git checkout", "note its commit, and run `openclaw update --no-restart`"
	case within(".pnpm", "pnpm", ".bun"):
		kind, command = "shares its files with other packages of pnpm or Bun", "run `openclaw update --no-restart`"
	case filepath.Base(filepath.Dir(root)) != "node_modules":
		kind, command = "was not installed by npm, as in a container's image", "pull a newer image, or update it as you installed it"
	default:
		return record.KeptFolder{Name: record.KeptPackage, Path: root, Links: launchers(root)}, nil
	}
	return record.KeptFolder{}, fmt.Errorf("the gateway's OpenClaw %s, so clawsup could not undo an update; "+
		"back up with `openclaw backup create --verify`, %s, and then run `clawsup restart --task \"update OpenClaw\"`", kind, command)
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

// StateFolders returns the folders whose content a release may migrate. They leave out what no release owns: the agents'
// workspaces, logs, media and browser profiles. They also leave out the programs, and whatever holds one of the paths in others.
func (i Install) StateFolders(others ...string) (folders []record.KeptFolder) {
	l := i.local
	places := []string{l.stateDir, l.setting("session", "store"), l.env.get("OPENCLAW_AGENT_DIR"), l.env.get("OPENCLAW_OAUTH_DIR")}
	places[1], _ = filepath.Split(strings.Split(places[1], "{agentId}")[0])
	workspaces := []string{l.setting("agents", "defaults", "workspace")}
	for _, agent := range l.config.agents() {
		places = append(places, l.expand(agent.at("agentDir").text()))
		workspaces = append(workspaces, l.expand(agent.at("workspace").text()))
	}
	workspaces, others = l.realPaths(workspaces), l.realPaths(append(others, i.Node, i.Entry))
	for places = l.realPaths(places); len(places) > 0; places = places[1:] {
		folder := record.KeptFolder{Name: record.KeptState, Path: places[0]}
		if covered(folders, folder.Path) || holds(folder.Path, l.realPaths([]string{"~"})...) {
			continue
		}
		if len(folders) > 0 {
			folder.Name = fmt.Sprint(record.KeptState, "-", len(folders)+1)
		}
		var links []string
		folder.Except, links = sortEntries(folder.Path, workspaces, others)
		folders, places = append(folders, folder), append(places, l.realPaths(links)...)
	}
	return folders
}

// unowned are the entries of the state folder that no release migrates.
var unowned = []string{"workspace", "logs", "tmp", "media", "browser"}

// sortEntries returns the entries of a folder that are left out, and the paths of those that are links to a folder elsewhere.
func sortEntries(folder string, workspaces, others []string) (except, links []string) {
	except = slices.Clone(unowned)
	entries, _ := os.ReadDir(folder) // the backup reports what cannot be read
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		target, _ := filepath.EvalSymlinks(path) // empty for a broken link
		info, err := os.Stat(path)
		switch {
		case err != nil || slices.Contains(unowned, entry.Name()):
		case strings.HasPrefix(entry.Name(), "workspace-") && info.IsDir(), slices.Contains(workspaces, target), holds(target, others...):
			except = append(except, entry.Name())
		case target != path && info.IsDir():
			links = append(links, path)
		}
	}
	return except, links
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
