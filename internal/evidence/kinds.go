package evidence

import (
	"slices"

	"github.com/clawsup/clawsup/internal/config"
)

// Run is a run that has ended. Its caller fills in what a job and an automation each observe in their own way.
type Run struct {
	Expect config.Expect
	// Tools is the finding of min_tool_calls, if the run is an automation's that has the key.
	Tools Findings
	// Files are the findings of expect.file and expect.grows, from Baseline.Compare.
	Files Findings
	// SearchOutput looks for expect.contains in what the run printed or replied.
	SearchOutput func() Finding
	// RunCheck runs expect.check. It is nil if the run has failed already.
	RunCheck func() Finding
	// Result is read only for expect.json.
	Result Result
}

// Gather returns a finding for each kind of evidence that a run must show. A new kind is added here, for jobs and automations alike.
func Gather(run Run) Findings {
	found := slices.Concat(run.Tools, run.Files)
	if run.Expect.Contains != "" && run.Expect.File == "" { // with a file, Compare has searched that
		found = append(found, run.SearchOutput())
	}
	if len(run.Expect.Check) > 0 && run.RunCheck != nil {
		found = append(found, run.RunCheck())
	}
	if run.Expect.JSON { // last, since it weighs the others
		found = run.Result.Findings(found)
	}
	return found
}
