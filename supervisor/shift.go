package supervisor

import (
	"context"
	"os"
	"time"
)

// signEvery is how much of the time after a daemon was killed can pass for watched.
const signEvery = 5 * time.Minute

// shift is one daemon's time on watch. It keeps the time between two daemons out of the gateway's uptime.
type shift struct {
	watch *watch
	// file exists during a shift, and was last touched at signed.
	file   string
	signed time.Time
}

// beginShift first ends the shift of a daemon that could not.
func beginShift(ctx context.Context, w *watch, file string) *shift {
	if left, err := os.Stat(file); err == nil {
		w.mark(ctx, "", left.ModTime())
	}
	return &shift{watch: w, file: file}
}

func (s *shift) sign() {
	if state := s.watch.state; state.state != "" && (time.Since(s.signed) >= signEvery || state.since.After(s.signed)) {
		s.signed = time.Now()
		_ = os.WriteFile(s.file, nil, 0o600) // at worst the uptime is too kind
	}
}

func (s *shift) end(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if os.Remove(s.file) == nil {
		s.watch.mark(ctx, "", time.Now())
	}
}
