package openclaw

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// StartupFailure returns the error that the gateway recorded for its latest failed
// start, if that was after since. It is there even where its output cannot be read.
func (i Install) StartupFailure(since time.Time) string {
	if i.local == nil {
		return ""
	}
	dir := os.DirFS(filepath.Join(i.local.stateDir, "logs", "stability"))
	names, _ := fs.Glob(dir, "openclaw-stability-*startup_failed.json") // they sort by time
	if len(names) == 0 {
		return ""
	}
	var bundle struct {
		GeneratedAt time.Time
		Error       struct{ Message string }
	}
	data, err := fs.ReadFile(dir, names[len(names)-1])
	if err != nil || json.Unmarshal(data, &bundle) != nil || bundle.GeneratedAt.Before(since) {
		return ""
	}
	return bundle.Error.Message
}
