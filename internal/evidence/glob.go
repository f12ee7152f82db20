package evidence

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/regular"
)

// markedMatches is how many of a glob's files are read before a run, and watched during it.
// The older ones are known only by their time stamps.
const markedMatches = 4

// isGlob reports whether a path has a wildcard below the folders that exist.
func isGlob(path string) bool {
	_, rest := splitAtFolder(path)
	return strings.ContainsAny(rest, `*?[\`)
}

// splitAtFolder splits a path after its last folder that exists. That one's name is no pattern, whatever characters it has.
func splitAtFolder(path string) (folder, rest string) {
	for folder = filepath.Dir(path); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Stat(folder); err == nil {
			break
		}
	}
	rest, _ = filepath.Rel(folder, path) // the one is inside the other
	return folder, rest
}

// newestMatches returns the files that a glob matches, the latest first. As in a shell, a wildcard matches no hidden file.
func newestMatches(glob string) (paths []string) {
	if !isGlob(glob) {
		return nil
	}
	folder, pattern := splitAtFolder(glob)
	names, _ := fs.Glob(os.DirFS(folder), pattern) // the config has checked it
	modified := map[string]time.Time{}
	for _, name := range names {
		path := filepath.Join(folder, name)
		hidden := strings.HasPrefix(filepath.Base(name), ".") && !strings.HasPrefix(filepath.Base(pattern), ".")
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && !hidden {
			paths, modified[path] = append(paths, path), info.ModTime()
		}
	}
	slices.Reverse(paths) // of two with one time stamp, the later name
	slices.SortStableFunc(paths, func(a, b string) int { return modified[b].Compare(modified[a]) })
	return paths
}

// markMatches notes the files that a glob matches before a run.
func (b *Baseline) markMatches(glob string) {
	for n, path := range newestMatches(glob) {
		b.matched[path] = regular.StampOf(path)
		if n < markedMatches && b.watches[path] == nil {
			b.outputs[path] = markOutput(path)
			b.watches[path] = startWatch(path)
		}
	}
}

// judgeOutput returns the finding of expect.file. A glob is met by any file that the run wrote, and by one of that very name.
func (b *Baseline) judgeOutput(path string, seen map[string]activity, end time.Time) Finding {
	best := b.judgeFile(path, seen[path], end)
	if best.Met || !isGlob(path) {
		return best
	}
	if _, err := os.Lstat(path); err != nil {
		best = noOutput(record.EvidenceFile, path, "no file that matches "+path+" was written")
	}
	for _, match := range newestMatches(path) {
		if !b.mayBeOfRun(match) {
			continue
		}
		found := b.judgeFile(match, seen[match], end)
		if found.Met && (b.want.Contains == "" || fileContains(b.want.Contains, match).Met) {
			return found
		}
		if !best.Met && (found.Met || best.Path == path) {
			best = found
		}
	}
	return best
}

// mayBeOfRun reports whether one of a glob's files may have been written by the run. It marks one that is new as having been absent.
func (b *Baseline) mayBeOfRun(path string) bool {
	if !b.watched {
		info, err := os.Stat(path)
		return err == nil && !info.ModTime().Before(b.days[0].Add(-TimestampSlack))
	}
	before, existed := b.matched[path]
	if !existed {
		b.outputs[path] = record.FileBaseline{Path: path}
	}
	return before != regular.StampOf(path)
}
