package openclaw

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/regular"
	"github.com/clawsup/clawsup/internal/secret"
)

// maxPluginFiles bounds the search of the plugins' folders.
const maxPluginFiles = 5000

// Setup returns digests of all that the gateway would start with on a config.
// It also lists the files other than the config that it has looked at, some of which may not exist.
func (i Install) Setup(set configs.Set) (setup record.Setup, files []string) {
	i = i.WithConfig(set)
	l := i.local
	secrets := slices.Concat(l.appendSecrets(nil, "", l.config), secret.InEnvironment(l.hints.Launch.Env), []secret.Value{i.Telegram.Token})
	var revealed []string
	for _, value := range secrets {
		revealed = append(revealed, value.Reveal())
	}
	slices.Sort(revealed)
	setup.Settings = digest(set.Main.Data, l.expand(fmt.Sprintf("%#v", l.config.value)), l.dotenv, revealed)

	programs, allPrograms := i.programFiles()
	plugins, allPlugins := l.pluginFiles()
	files = slices.Concat(programs, l.dotenvFiles(filepath.Dir(i.ConfigFile)), plugins)
	if !allPrograms || !allPlugins || i.ConfigErr != nil {
		return setup, files
	}
	var stamps []regular.Stamp
	for _, file := range files {
		stamps = append(stamps, regular.StampOf(file))
	}
	var versions []string
	for _, program := range programs {
		versions = append(versions, PackageOf(program).Version)
	}
	env := slices.Sorted(slices.Values(l.launchEnv))
	setup.Program = digest(versions, i.ConfigFile, l.hints.Launch.Argv, l.hints.Launch.Dir, env, files, fmt.Sprint(stamps))
	return setup, files
}

func digest(parts ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

var (
	shellScript = pattern.New(`^#!.*sh\b`)
	shellWord   = pattern.New(`[^\s;&|<>()=]+`)
	scriptFile  = pattern.New(`\.(?:[cm]?js|py)$`)
	openClawCLI = pattern.New(`(?:^|/)openclaw(?:@.*|\.mjs|/dist/\w+\.js)?$`)
)

// programFiles lists the programs that start OpenClaw. If the service runs a shell script, they include
// those that the script names, and complete is false if it names an OpenClaw that cannot be found.
func (i Install) programFiles() (files []string, complete bool) {
	files, complete = []string{i.Node, i.Entry}, filepath.IsAbs(i.Entry)
	const longestScript = 64 << 10
	script, _ := regular.ReadFile(i.Entry, longestScript) // a larger file is a program
	if !shellScript().Match(script) {
		return files, complete
	}
	env := i.local.launchEnv
	for _, word := range shellWord().FindAllString(strings.NewReplacer(`"`, "", "'", "").Replace(string(script)), -1) {
		path := expandHome(os.Expand(word, env.get), env.get("HOME"))
		if word == "openclaw" {
			path = env.lookPath(word)
		}
		info, err := os.Stat(path)
		if err == nil && filepath.IsAbs(path) && info.Mode().IsRegular() && (info.Mode()&0o111 != 0 || scriptFile().MatchString(path)) {
			files = append(files, path)
		} else if openClawCLI().MatchString(word) && err != nil {
			complete = false
		}
	}
	return files, complete
}

// pluginFiles lists the files of the plugins that do not come with the release. complete is false if there are too many.
// Of a package manager's folder it takes only the top, which changes when a package does.
func (l *localSetup) pluginFiles() (files []string, complete bool) {
	workspace := l.path(cmp.Or(l.setting("agents", "defaults", "workspace"), filepath.Join(l.stateDir, "workspace")))
	roots := []string{filepath.Join(workspace, ".openclaw", "extensions")}
	for _, name := range []string{"extensions", "npm", "git", "plugins"} {
		roots = append(roots, filepath.Join(l.stateDir, name))
	}
	for _, path := range l.config.at("plugins", "load", "paths").list() {
		roots = append(roots, l.path(l.expand(path.text())))
	}
	for len(roots) > 0 && len(files) <= maxPluginFiles {
		root, err := filepath.EvalSymlinks(roots[0])
		roots = roots[1:]
		if err != nil || slices.Contains(files, root) {
			continue
		}
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error { // what we cannot read still has a stamp
			files = append(files, path)
			switch {
			case len(files) > maxPluginFiles:
				return fs.SkipAll
			case entry == nil:
			case entry.Type() == fs.ModeSymlink:
				roots = append(roots, path)
			case entry.IsDir() && path != root && (entry.Name() == "node_modules" || strings.HasPrefix(entry.Name(), ".git")):
				return fs.SkipDir
			}
			return nil
		})
	}
	return files, len(files) <= maxPluginFiles
}
