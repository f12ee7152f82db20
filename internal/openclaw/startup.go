package openclaw

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// StartupFailure returns the error that the gateway recorded for its latest failed
// start, if that was after since. It is there even where its output cannot be read.
func (i Install) StartupFailure(since time.Time) string {
	if i.local == nil {
		return ""
	}
	dir := filepath.Join(i.local.stateDir, "logs", "stability")
	names, _ := fs.Glob(os.DirFS(dir), "openclaw-stability-*startup_failed.json") // they sort by time
	if len(names) == 0 {
		return ""
	}
	var bundle struct {
		GeneratedAt time.Time
		Error       struct{ Message string }
	}
	data, err := readFile(filepath.Join(dir, names[len(names)-1]))
	if err != nil || json.Unmarshal(data, &bundle) != nil || bundle.GeneratedAt.Before(since) {
		return ""
	}
	return bundle.Error.Message
}

// ClobberedFiles returns the configs that the gateway has set aside at start, to run a backup instead.
func (i Install) ClobberedFiles() (paths []string) {
	dir, name := filepath.Split(i.ConfigFile)
	entries, _ := os.ReadDir(dir) // none if it cannot be read
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), name+".clobbered.") {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}
