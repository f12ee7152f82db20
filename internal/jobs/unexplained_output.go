package jobs

import (
	"os"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/evidence"
	"github.com/clawsup/clawsup/internal/record"
)

// outputIndex knows which writes to the jobs' files are accounted for by a run. Jobs may share a file.
type outputIndex struct {
	now    time.Time
	busy   map[string]time.Time // since when a job that writes this path has been running
	ended  map[string]time.Time // when the last such run ended
	proven map[string]bool      // an ok run wrote it
}

func newOutputIndex(all []*jobFacts, running map[string]time.Time, now time.Time) outputIndex {
	o := outputIndex{now: now, busy: map[string]time.Time{}, ended: map[string]time.Time{}, proven: map[string]bool{}}
	for _, j := range all {
		paths := o.paths(j)
		for _, e := range j.history.Evidence {
			paths, o.proven[e.Path] = append(paths, e.Path), true
		}
		for _, path := range paths {
			if since := running[j.name]; !since.IsZero() && (o.busy[path].IsZero() || since.Before(o.busy[path])) {
				o.busy[path] = since
			}
			if j.history.LastEnded.After(o.ended[path]) {
				o.ended[path] = j.history.LastEnded
			}
		}
	}
	return o
}

// paths returns the file that a configured job should write today, and yesterday's if that is another.
func (o outputIndex) paths(j *jobFacts) []string {
	if j.job == nil || j.job.Expect.File == "" {
		return nil
	}
	return slices.Compact([]string{outputOn(*j.job, o.now), outputOn(*j.job, o.now.AddDate(0, 0, -1))})
}

func outputOn(job config.Job, day time.Time) string {
	return filesOf(withDefaultDir(job)).Path(job.Expect.File, day)
}

// unexplainedFile returns a file of the job's that was written while no run was going.
// One that a run did write may have been edited by its reader since, so it
// counts only if the job has also missed a slot.
func (o outputIndex) unexplainedFile(j *jobFacts, raised bool) string {
	for i, path := range o.paths(j) {
		info, err := os.Stat(path)
		if err != nil || j.since.IsZero() {
			continue
		}
		written := info.ModTime()
		missed := slices.ContainsFunc(j.history.BadRuns, func(r record.Run) bool {
			return r.Cause == record.CauseNotStarted && r.Verdict == record.VerdictMissed && written.After(r.Slot.Add(-earlyStart))
		})
		switch {
		case !written.After(j.since), !written.After(o.ended[path].Add(evidence.TimestampSlack)):
		case !o.busy[path].IsZero() && written.After(o.busy[path].Add(-evidence.TimestampSlack)):
		case written.After(o.now.Add(-evidence.TimestampSlack)) && !raised: // its run may be too new to have been seen
		case o.proven[path] && !missed && (!raised || len(j.history.BadRuns) == 0):
		case i > 0 && outputOn(*j.job, written) != path: // an old day's file, edited later
		default:
			return path
		}
	}
	return ""
}
