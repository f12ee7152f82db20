package automation

import (
	"cmp"
	"context"
	"slices"

	"github.com/clawsup/clawsup/internal/record"
)

// AddSchedules adds the schedules of the gateway's jobs to the lines of a status,
// and leaves out the jobs that it no longer has. Any goroutine may call it.
func (f *Follower) AddSchedules(ctx context.Context, lines []record.JobStatus) ([]record.JobStatus, error) {
	s := f.lastState.Load()
	if s == nil {
		var err error
		if s, err = loadState(ctx, f.store); err != nil {
			return lines, err
		}
	}
	byName := make(map[string]*record.Automation, len(s.automations))
	for _, a := range s.sorted() {
		if twin := byName[a.Name]; twin == nil || !twin.Enabled {
			byName[a.Name] = a
		}
	}
	described := make([]record.JobStatus, 0, len(lines))
	for _, line := range lines {
		if line.Source != record.SourceGateway {
			described = append(described, line)
		} else if a := byName[line.Name]; a != nil || s.watch.Since.IsZero() {
			described = append(described, scheduled(line, a))
			delete(byName, line.Name)
		}
	}
	for name, a := range byName {
		if a.Enabled {
			described = append(described, scheduled(record.JobStatus{Name: name, Source: record.SourceGateway}, a))
		}
	}
	slices.SortFunc(described, func(a, b record.JobStatus) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Source, b.Source))
	})
	return described, nil
}

func scheduled(line record.JobStatus, a *record.Automation) record.JobStatus {
	if a != nil && a.Enabled {
		line.Schedule, line.NextAt, line.Running = a.Schedule, a.NextAt, a.Running
	}
	return line
}
