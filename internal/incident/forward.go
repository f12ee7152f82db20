package incident

import (
	"context"
	"time"

	"github.com/clawsup/clawsup/internal/store"
)

// Setter records whether a problem is present. When nothing has changed it only reads.
type Setter func(p Problem, present bool, r Report) error

// Setter returns Set for one store and one moment.
func (t Tracker) Setter(ctx context.Context, st *store.Store, now time.Time) Setter {
	return func(p Problem, present bool, r Report) error { return t.Set(ctx, st, p, present, r, now) }
}
