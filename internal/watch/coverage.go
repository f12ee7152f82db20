package watch

import (
	"context"
	"os"
	"path/filepath"
	"time"
)

// touchEvery bounds how much of the time after a daemon was killed can pass for watched.
const touchEvery = 5 * time.Minute

// coverage records when the gateway is watched, which keeps the time between two daemons out of its uptime.
type coverage struct {
	watcher *watcher
	// file exists while a daemon watches. A daemon that is killed leaves it behind, with the time of its last touch.
	file      string
	touchedAt time.Time
}

// beginCoverage first ends that of a daemon which was killed.
func beginCoverage(ctx context.Context, w *watcher) *coverage {
	file := filepath.Join(w.Home.RuntimeDir(), "watching")
	if left, err := os.Stat(file); err == nil {
		w.recordState(ctx, "", left.ModTime())
	}
	return &coverage{watcher: w, file: file}
}

func (c *coverage) touch() {
	if m := c.watcher.machine; m.state != "" && (time.Since(c.touchedAt) >= touchEvery || m.since.After(c.touchedAt)) {
		c.touchedAt = time.Now()
		_ = os.WriteFile(c.file, nil, 0o600) // at worst the uptime is too kind
	}
}

func (c *coverage) end(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if os.Remove(c.file) == nil {
		c.watcher.recordState(ctx, "", time.Now())
	}
}
