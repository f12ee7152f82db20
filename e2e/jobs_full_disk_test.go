package e2e

import (
	"slices"
	"testing"

	"github.com/clawsup/clawsup/internal/record"
)

func TestFullDiskLosesNoFailureAndRepeatsNoSlot(t *testing.T) {
	t.Parallel()
	if !inSystemd(t) {
		return
	}
	s := newSite(newHomeUnder(t, ""))
	h := jobsHome{s.home, s.hook}
	s.onSmallDisk(h.dir)
	const often = `schedule = "@every 2s"`
	h.setJobs(
		jobEntry("sick", `echo "$CLAWSUP_RUN" >>ran; [ ! -e broken ] || { echo "$CLAWSUP_RUN" >>failed; exit 1; }`,
			often, "catch_up = true"),
		jobEntry("twin", "date >twin.md", often, "expect.file = 'twin.md'"))
	daemon := h.startDaemon()
	h.awaitRuns("sick", record.VerdictOK, 1)

	s.fillDisk(true)
	h.hook.await(t, "store_failed")
	writeFile(t, h.path("broken"), "")
	h.hook.await(t, "run_failed, sick") // while the disk is full
	daemon.kill()
	h.startDaemon()
	failures := len(h.linesOf("failed"))
	waitFor(t, "the next daemon to run the job", func() bool { return len(h.linesOf("failed")) > failures })

	s.freeDisk()
	for _, id := range h.linesOf("failed") {
		waitFor(t, "the record of "+id, func() bool {
			return slices.ContainsFunc(h.runsWith("sick", record.VerdictFailed), func(r record.Run) bool { return r.ID == id })
		})
	}
	h.awaitJobIncidents("run_failed sick open")
	if ran := h.linesOf("ran"); len(slices.Compact(slices.Sorted(slices.Values(ran)))) != len(ran) {
		t.Errorf("a slot ran twice: %q", ran)
	}
	h.hook.never(t, "twin")
}
