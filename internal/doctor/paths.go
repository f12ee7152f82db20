package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"

	"github.com/clawsup/clawsup/internal/doctor/finding"
	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/record"
)

const largeLog = 100 << 20

var (
	homePath = pattern.New(`^/(?:Users|home)/[^/]+`)
	// installedPath is where an operating system and its package managers keep things.
	installedPath = pattern.New(`^/(?:usr|opt|s?bin|etc|snap|home/linuxbrew|Applications|Library|System)/`)
	protectedPath = pattern.New(`^/Volumes/[^/]+|/Users/[^/]+/(?:Desktop|Documents|Downloads|Library/Mobile Documents|Library/CloudStorage)(?:/|$)`)
	cellarPath    = pattern.New(`/Cellar/([^/]+)/[^/]+/`)
	versionedPath = pattern.New(`/(?:\.?nvm/versions/node|fnm/node-versions|(?:\.asdf|mise)/installs/[^/]+|\.volta/tools/image/[^/]+|\.(?:nodenv|pyenv|rbenv)/versions)/v?\d+\.\d+\.\d+/` +
		`|/fnm_multishells/|/_npx/|/\.pnpm/[^/]+@\d`)
	placeholder = pattern.New(`\{\{ *[A-Z][A-Z0-9_]+ *\}\}|(?:^|/)(?:\{\{ *\w+ *\}\}|__[A-Z][A-Z_]+__|YOUR_[A-Z_]+|<[a-zA-Z_-]+>)/|^/path/to/`)
)

// homeIn returns the home folder that path lies in, if any.
func homeIn(path string) string {
	if home := homePath.FindString(path); home != "/Users/Shared" && home != "/home/linuxbrew" {
		return home
	}
	return ""
}

func (e *exam) stat(path string) (fs.FileInfo, error) { return os.Stat(e.Root + path) }

// absent is true only when path is surely not there. One that we may not look at is unknown.
func (e *exam) absent(path string) bool {
	_, err := e.stat(path)
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// fromElsewhere reports whether s, which names paths, was written for another machine.
func (e *exam) fromElsewhere(s *service, paths []string) bool {
	native := s.starter == byLaunchd == (e.OS == "darwin")
	return !native && slices.ContainsFunc(paths, func(path string) bool { return homeIn(path) != "" && e.absent(homeIn(path)) })
}

// missing checks a path that s needs. It returns true if the path is not
// there, and no finding about its home or a placeholder already explains that.
func (e *exam) missing(s *service, at place, path string) bool {
	if placeholder.MatchString(path) && e.absent(path) {
		return false
	}
	e.checkProtected(s, at, path)
	if home := homeIn(path); home != "" && e.checkHome(s, at, home) {
		return false
	}
	return e.absent(path) && (!s.elsewhere || !installedPath.MatchString(path))
}

// checkHome reports a home that is not the service's own, and returns whether it does not exist.
func (e *exam) checkHome(s *service, at place, home string) (absent bool) {
	theirs, _ := e.stat(home)
	own, _ := e.stat(s.home)
	absent = e.absent(home)
	fix := fmt.Sprintf("Write your own home in its place:\nperl -pi -e %s %s", quote(`s{\Q`+home+`\E\b}{$ENV{HOME}}g`), quote(at.file))
	if s.starter == byCron {
		fix = "Run `crontab -e`, and write your own home in its place."
	}
	switch {
	case absent && s.elsewhere:
		e.add(finding.ForeignHome, s.subject, at,
			fmt.Sprintf("%s is not on this machine, and neither is %s, so whether the file's paths exist is unknown.", home, s.starter),
			"Run `clawsup doctor` on the machine that the file is for.").Severity = record.SeverityInfo
	case absent:
		e.add(finding.ForeignHome, s.subject, at, fmt.Sprintf("It names %s, a home that does not exist on this machine.", home), fix)
	case s.home != "" && theirs != nil && !os.SameFile(theirs, own) && filepath.Base(home) != e.Account.Username:
		e.add(finding.ForeignHome, s.subject, at, fmt.Sprintf("It names %s, but runs as the owner of %s.", home, s.home), fix).Severity = record.SeverityWarning
	}
	return absent
}

func (e *exam) checkProtected(s *service, at place, path string) {
	if s.starter != byLaunchd && (e.OS != "darwin" || s.starter == bySystemd) {
		return
	}
	folder := protectedPath.FindString(path)
	if rest, ok := strings.CutPrefix(path, s.homeVariable()+"/"); ok && folder == "" {
		folder = strings.Replace(protectedPath.FindString("/Users/-/"+rest), "/Users/-", s.homeVariable(), 1)
	}
	if folder != "" {
		e.add(finding.ProtectedFolder, s.subject, at,
			fmt.Sprintf("It uses %s, where macOS answers a background job with \"Operation not permitted\" unless its program was granted access.", strings.TrimSuffix(folder, "/")),
			"Move the files to a folder such as ~/.local/share, or give the program Full Disk Access in System Settings.")
	}
}

// checkStable reports a program or script in a folder that an upgrade deletes.
func (e *exam) checkStable(s *service, at place, path string) {
	switch {
	case cellarPath.MatchString(path):
		e.add(finding.PathUnstable, s.subject, at, path+" is in a Homebrew Cellar, which `brew upgrade` deletes.",
			"Write this path in its place:\n"+cellarPath.ReplaceAllString(path, "/opt/$1/"))
	case versionedPath.MatchString(path):
		e.add(finding.PathUnstable, s.subject, at, path+" belongs to one version, and goes when that version is removed.",
			fmt.Sprintf("Use a %s from the system's packages, or the version manager's `default` or `current` link.", filepath.Base(path)))
	}
}

// unexpanded explains a path that counts on a shell.
func unexpanded(s *service, path string) string {
	if strings.HasPrefix(path, "~") || strings.Contains(path, "$") {
		return fmt.Sprintf(" There is no shell here: %s does not expand ~ or $HOME.", s.starter)
	}
	return ""
}

// makeFolder is the fix for a folder that is missing.
func (s *service) makeFolder(dir string) string {
	for _, home := range []string{"~", "$HOME", "${HOME}"} {
		if rest, ok := strings.CutPrefix(dir, home); ok {
			return "Write the path in full:\n" + s.homeVariable() + rest
		}
	}
	return "Make it:\nmkdir -p " + quote(dir)
}

func (e *exam) checkWorkDir(s *service, at place, dir string) {
	if dir != "" && e.missing(s, at, filepath.Join("/", dir)) {
		e.add(finding.WorkDirMissing, s.subject, at,
			fmt.Sprintf("The working directory %s does not exist, so nothing will start.%s", dir, unexpanded(s, dir)), s.makeFolder(dir))
	}
}

func (e *exam) checkLog(s *service, at place, path string) {
	if strings.HasPrefix(path, "/dev/") {
		return
	}
	dir := filepath.Dir(path)
	switch {
	case !e.missing(s, at, s.resolve(dir)):
		e.checkLogSize(s.subject, at, s.resolve(path))
	case s.starter == byLaunchd:
		e.add(finding.LogDirMissing, s.subject, at,
			fmt.Sprintf("The log folder %s does not exist, so the job's output may be lost, or the job not start.%s", dir, unexpanded(s, dir)),
			s.makeFolder(dir)).Severity = record.SeverityWarning
	default:
		e.add(finding.LogDirMissing, s.subject, at, fmt.Sprintf("The log folder %s does not exist, so the command will not start.", dir), s.makeFolder(dir))
	}
}

func (e *exam) checkLogSize(subject string, at place, path string) {
	if info, err := e.stat(path); err == nil && info.Size() > largeLog && !e.largeLogs[path] {
		e.largeLogs[path] = true
		e.add(finding.LogUnrotated, subject, at, fmt.Sprintf("%s has grown to %s.", path, humanize.IBytes(uint64(info.Size()))),
			fmt.Sprintf("Have logrotate or newsyslog rotate it. For now, keep its end and empty it:\ntail -c 10000000 %[1]s > %[2]s && : > %[1]s", quote(path), quote(path+".1")))
	}
}

// checkPlaceholders reports the placeholders in a setting's values.
func (e *exam) checkPlaceholders(s *service, at place, values ...string) {
	for _, value := range values {
		if found := placeholder.FindString(value); found != "" && e.absent(value) {
			e.add(finding.Placeholder, s.subject, at, fmt.Sprintf("The placeholder %s was never filled in.", strings.Trim(found, "/")),
				"Write the real value in its place, or run the installer that the template came with.")
		}
	}
}
