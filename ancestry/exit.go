package ancestry

import (
	"context"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// AwaitExit returns nil once p, which need not be our child, has ended. Otherwise it returns when ctx does.
func AwaitExit(ctx context.Context, p record.Process) error {
	for ctx.Err() == nil {
		if alive, err := Alive(p); err == nil && !alive {
			return nil
		}
		// An old kernel cannot tell us, and a dying process can look alive for a moment longer.
		pause := time.Millisecond
		if sleepUntilExit(ctx, p.PID) != nil {
			pause = 50 * time.Millisecond
		}
		time.Sleep(pause)
	}
	return ctx.Err()
}
