package jobs

import (
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/evidence"
	"github.com/clawsup/clawsup/internal/record"
)

// Unrecorded returns, as missed or skipped runs, the slots since from that are
// past their grace and that none of runs answers. It does not take the
// scheduler's word, so it also finds the slots that pass while no daemon runs.
func Unrecorded(job config.Job, watch record.JobWatch, runs []record.Run, from, now time.Time) []record.Run {
	if watch.Terms != terms(job) {
		return nil // since when it has had this schedule is unknown
	}
	recorded := make(map[int64]bool, len(runs))
	// A run that the store has salvaged no longer names its slot, but has the slot's id.
	ids := make(map[string]bool, len(runs))
	for _, r := range runs {
		recorded[r.Slot.Unix()] = true
		ids[r.ID] = true
	}
	var owed []record.Run
	if job.External {
		// Its runs need not name a slot, and its interval counts from the cursor.
		owed = watchSlots(job, watch.Cursor, now, runs).Records
	} else {
		slots, _ := slotsIn(job, slices.MaxFunc([]time.Time{watch.Since, from.Add(-time.Nanosecond)}, time.Time.Compare), now.Add(-job.Lateness()))
		for _, slot := range slots {
			if catchingUp := job.CatchUp && nextSlot(job, slot).After(now); !recorded[slot.Unix()] && !catchingUp {
				owed = append(owed, slotRecord(job, slot, record.VerdictMissed, evidence.Diagnosis{Cause: record.CauseDowntime,
					Detail: "its slot has passed with no record of a run",
					Fix:    "Run `clawsup status` to see whether the daemon runs, and start the job now with `clawsup run`."}))
			}
		}
	}
	return slices.DeleteFunc(owed, func(r record.Run) bool { return recorded[r.Slot.Unix()] || ids[r.ID] || r.Slot.Before(from) })
}
