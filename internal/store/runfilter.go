package store

import "github.com/clawsup/clawsup/internal/record"

// Selects reports whether f would select a run that is not in the store. It leaves Limit to the caller.
func (f RunFilter) Selects(run record.Run) bool {
	return (f.Job == "" || f.Job == run.Job) &&
		(f.Source == "" || f.Source == run.Source) &&
		!run.StartedAt.Before(f.From) &&
		(f.To.IsZero() || run.StartedAt.Before(f.To))
}
