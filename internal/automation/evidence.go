package automation

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/jobs"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/schedule"
)

const (
	checkTimeout = time.Minute
	// stampSlack allows for file systems that keep coarse times.
	stampSlack = 2 * time.Second
)

// inspect looks for the evidence that a run's entry demands. A run is seen
// only after its end, so some may be past telling: unchecked says which.
func inspect(ctx context.Context, a *record.Automation, f facts, latest bool) (evidence []record.Evidence, unchecked []string) {
	expect := f.want.Expect
	if least := f.want.MinToolCalls; least > 0 && f.trace.Counted {
		evidence = append(evidence, toolEvidence(f.trace.Tools, least))
	} else if least > 0 {
		unchecked = append(unchecked, "the gateway has no record of its tool calls")
	}
	for _, file := range []struct {
		kind    record.EvidenceKind
		pattern string
	}{{record.EvidenceFile, expect.File}, {record.EvidenceGrows, expect.Grows}} {
		if file.pattern == "" {
			continue
		}
		e := writtenDuring(file.pattern, f)
		if info, err := os.Stat(e.Path); err == nil && info.ModTime().After(f.row.EndedAt.Add(stampSlack)) {
			unchecked = append(unchecked, e.Path+" has been written again since")
			continue
		}
		if file.kind == record.EvidenceGrows && e.Met {
			e = grown(a.Ledger, e)
		}
		e.Kind = file.kind
		evidence = append(evidence, e)
	}
	if len(expect.Check) > 0 && latest {
		ctx, cancel := context.WithTimeout(ctx, checkTimeout)
		defer cancel()
		evidence = append(evidence, jobs.Check(ctx, expect.Check, "", nil))
	} else if len(expect.Check) > 0 {
		unchecked = append(unchecked, "it was seen too late to run its check")
	}
	return evidence, unchecked
}

// toolEvidence counts only the calls that worked.
func toolEvidence(tools []openclaw.ToolCall, least int) record.Evidence {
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
	if worked < least {
		detail += fmt.Sprintf(", and min_tool_calls is %d", least)
	}
	return record.Evidence{Kind: record.EvidenceTools, Met: worked >= least, Detail: detail}
}

// writtenDuring tries the day of the run's start, and then that of its end.
func writtenDuring(pattern string, f facts) record.Evidence {
	on := func(t time.Time) record.Evidence {
		return jobs.FileWritten(jobs.Dated(pattern, dayOf(f.job, t)), f.row.StartedAt, f.row.EndedAt)
	}
	e := on(f.row.StartedAt)
	if later := on(f.row.EndedAt); !e.Met && later.Met {
		return later
	}
	return e
}

// grown checks a ledger that was written during the run against its length before.
func grown(before record.Ledger, written record.Evidence) record.Evidence {
	if lines, err := jobs.CountLines(written.Path); before.Path != written.Path || err == nil && lines < before.Lines {
		before.Lines = 0 // it is a new day's file, or was rotated
	}
	return jobs.LedgerGrew(written.Path, before.Lines)
}

// measureLedger notes the length of a job's ledger, for its next run to exceed.
func measureLedger(a *record.Automation, want config.Automation, day time.Time) {
	a.Ledger = record.Ledger{}
	if pattern := want.Expect.Grows; pattern != "" {
		a.Ledger.Pattern, a.Ledger.Path = pattern, jobs.Dated(pattern, day)
		a.Ledger.Lines, _ = jobs.CountLines(a.Ledger.Path) // the run's evidence reports the error
	}
}

// dayOf returns t in the zone of a job's schedule, which is that of its {date}.
func dayOf(job openclaw.CronJob, t time.Time) time.Time {
	if zone, err := schedule.Zone(job.Timezone); err == nil {
		return t.In(zone)
	}
	return t.Local()
}
