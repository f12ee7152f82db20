package automation

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/evidence"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/schedule"
	"github.com/clawsup/clawsup/internal/subprocess"
)

const checkTimeout = time.Minute

// collectEvidence looks for the evidence that a run's entry demands. A run is seen
// only after its end, so it may be too late to check some: unchecked says which.
func collectEvidence(ctx context.Context, a *record.Automation, f facts, latest bool) (found evidence.Findings, unchecked []string) {
	expect := f.want.Expect.Evidence()
	run := evidence.Run{
		Expect:       expect,
		Files:        filesOf(f.want, f.job).BaselineFromMarks(f.row.StartedAt, a.Output, a.Ledger).Compare(f.row.EndedAt),
		SearchOutput: func() evidence.Finding { return replyEvidence(f) },
		RunCheck: func() evidence.Finding {
			if !latest {
				return evidence.Unchecked(record.EvidenceCheck, "", "it was seen too late to run its check")
			}
			return evidence.Check(ctx, subprocess.Command{Argv: expect.Check, Timeout: checkTimeout})
		},
	}
	if least := f.want.MinToolCalls; least > 0 && f.trace.ToolsKnown {
		run.Tools = evidence.Findings{toolEvidence(f.trace.Tools, least)}
	} else if least > 0 {
		run.Tools = evidence.Findings{evidence.Unchecked(record.EvidenceTools, "", "the gateway has no record of its tool calls")}
	}
	for _, finding := range evidence.Gather(run) {
		if finding.Unchecked {
			unchecked = append(unchecked, finding.Detail)
		} else {
			found = append(found, finding)
		}
	}
	return found, unchecked
}

// replyEvidence is expect.contains for a job with no file.
func replyEvidence(f facts) evidence.Finding {
	expr := f.want.Expect.Contains
	matched := evidence.Matches(expr, strings.NewReader(f.reply()))
	replyKnown := f.trace.Text != "" || !f.row.Truncated && (f.row.Text != "" || f.row.Model != "")
	if !matched && !replyKnown {
		return evidence.Unchecked(record.EvidenceContains, "", "the gateway does not have its whole reply")
	}
	return evidence.Contains(expr, "its reply", matched)
}

// toolEvidence counts only the calls that worked.
func toolEvidence(tools []openclaw.ToolCall, least int) evidence.Finding {
	worked := 0
	for _, call := range tools {
		if !call.Failed {
			worked++
		}
	}
	detail := "it made " + english.Plural(worked, "tool call", "")
	if failed := len(tools) - worked; failed > 0 {
		detail += fmt.Sprintf(" that worked and %d that failed", failed)
	}
	if worked >= least {
		return evidence.Met(record.EvidenceTools, "", detail)
	}
	detail += fmt.Sprintf(", and min_tool_calls is %d", least)
	return evidence.Unmet(record.EvidenceTools, "", evidence.Diagnosis{Cause: record.CauseNoTools, Detail: detail})
}

// filesOf returns the evidence that a job must leave on disk. Its {date} is in the zone of its schedule.
func filesOf(want config.Automation, job openclaw.CronJob) evidence.Files {
	files := evidence.Files{File: want.Expect.File, Grows: want.Expect.Grows, Contains: want.Expect.Contains, Zone: time.Local}
	if zone, err := schedule.Zone(job.Timezone); err == nil {
		files.Zone = zone
	}
	return files
}
