package ops

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// Incidents lists the open incidents, or all of them, newest first. It warns if there is no daemon.
func (c Client) Incidents(ctx context.Context, all bool) ([]record.Incident, error) {
	// Only the daemon knows the open ones while the store has failed.
	open, askErr := ask(ctx, c, control.Incidents, 2*time.Second)
	if askErr == nil && !all {
		return open, nil
	}
	return withStore(ctx, c, func(st *store.Store) ([]record.Incident, error) {
		if errors.Is(askErr, control.ErrNoDaemon) {
			c.Warnf("the daemon is not running, so nothing is being watched")
		}
		if !all {
			return st.OpenIncidents(ctx)
		}
		history, err := st.Incidents(ctx, time.Time{})
		unstored := slices.DeleteFunc(open, func(i record.Incident) bool {
			return slices.ContainsFunc(history, func(stored record.Incident) bool { return stored.ID == i.ID })
		})
		return slices.Insert(history, 0, unstored...), err
	})
}
