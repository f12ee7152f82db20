package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// awaitRun returns the latest run of one of the gateway's jobs, once there is one.
func awaitRun(h *home, job string) record.Run {
	h.t.Helper()
	var runs []record.Run
	waitUpTo(h.t, 2*time.Minute, "a run of "+job, func() bool {
		runs = decode[[]record.Run](h.run("runs", job, "--json").exits(0))
		return len(runs) > 0
	})
	return runs[0]
}

// expectRun compares a job's run with "verdict cause delivery".
func expectRun(h *home, job, want string) record.Run {
	h.t.Helper()
	run := awaitRun(h, job)
	if got := fmt.Sprint(run.Verdict, " ", cmp.Or(run.Cause, "-"), " ", run.Delivery); got != want || run.Source != record.SourceGateway {
		h.t.Errorf("%s is %q, want %q: %+v", job, got, want, run)
	}
	return run
}

func awaitDelivery(h *home, job string, want record.Delivery) {
	h.t.Helper()
	waitFor(h.t, fmt.Sprintf("the message of %s to be %s", job, want), func() bool { return awaitRun(h, job).Delivery == want })
}

// openIncidents lists each as "code subject", sorted.
func openIncidents(h *home) (open []string) {
	h.t.Helper()
	for _, i := range decode[[]record.Incident](h.run("incidents", "--json").exits(0)) {
		open = append(open, i.Code+" "+i.Subject)
	}
	slices.Sort(open)
	return open
}

// expectIncidents waits until exactly these are open.
func expectIncidents(h *home, want ...string) {
	h.t.Helper()
	var open []string
	slices.Sort(want)
	defer func() {
		if !slices.Equal(open, want) {
			h.t.Logf("open instead: %q", open)
		}
	}()
	waitFor(h.t, fmt.Sprintf("the incidents %q", want), func() bool {
		open = openIncidents(h)
		return slices.Equal(open, want)
	})
}
